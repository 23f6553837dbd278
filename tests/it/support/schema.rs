//! Checks JSON against a JSON Schema.

use boon::{Compiler, Draft, SchemaIndex, Schemas};
use serde_json::Value;

pub struct Schema(Schemas, SchemaIndex);

impl Schema {
    pub fn new(draft: Draft, schema: Value) -> Self {
        let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
        compiler.set_default_draft(draft);
        compiler.add_resource("urn:schema", schema).unwrap();
        let root = compiler.compile("urn:schema", &mut schemas).unwrap();
        Self(schemas, root)
    }

    pub fn check(&self, value: &Value) -> Result<(), String> {
        self.0.validate(value, self.1).map_err(|error| format!("{error:#}"))
    }
}
