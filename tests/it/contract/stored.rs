//! What a release's server had stored when it was stopped, and what GitHub showed at that moment.

use super::Release;
use super::ageing::Ageing;
use crate::support::world::sql;
use crate::support::{Database, World, run};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

const DATABASE: &str = "stored/kernelwatch.db.zst";
const EXPORT: &str = "stored/kernelwatch.export";
const GITHUB: &str = "stored/github.json.zst";
const SERVER: &str = "stored/server.json";

#[derive(Serialize, Deserialize)]
struct Server {
    stopped: Timestamp,
    token: String,
}

#[derive(Clone, Copy)]
pub enum Source {
    SqliteFile,
    ExportInto(Database),
}

/// The world's server must be stopped.
pub fn save(world: &World, release: &Release) {
    let (copy, export) = (world.dir.path().join("copy.db"), world.dir.path().join("export"));
    sql(&world.database, &format!("VACUUM INTO '{}'", copy.display()));
    world.command("export export").ok();
    let compressed = |bytes: Vec<u8>| zstd::encode_all(&bytes[..], 19).unwrap();
    release.write(DATABASE, compressed(std::fs::read(copy).unwrap()));
    release.write(EXPORT, std::fs::read(export).unwrap());
    release.write(GITHUB, compressed(serde_json::to_vec(&world.github.state().save()).unwrap()));
    release.write_json(SERVER, &Server { stopped: Timestamp::now(), token: world.token.clone() });
}

/// A world as the release left it two hours ago, whose server has not been started.
pub fn restore(release: &Release, source: Source) -> World {
    let server: Server = release.read_json(SERVER);
    let ageing = Ageing::new(server.stopped);
    let unpacked = |name: &str| zstd::decode_all(&release.read(name)[..]).unwrap();
    let mut world = World::stopped(Database::Sqlite);
    world.token = server.token;
    world.database = match source {
        Source::SqliteFile => {
            let url = format!("sqlite://{}", world.file("old.db", unpacked(DATABASE)).display());
            ageing.sqlite(&url);
            url
        }
        Source::ExportInto(database) => {
            let url = database.create(world.dir.path());
            let export = world.file("old.export", ageing.export(&release.read(EXPORT)));
            run(world.admin(&["import", "--database", &url]).arg(export)).ok();
            world.command(&format!("token confirm --database {url}")).ok();
            url
        }
    };
    world.variables.push(("KERNELWATCH_DATABASE", world.database.clone()));
    world.file("kernelwatch-app.json", world.github.state().credentials().to_string());
    let github = ageing.json(&String::from_utf8(unpacked(GITHUB)).unwrap());
    world.github.state().restore(serde_json::from_str(&github).unwrap());
    world.github.state().app.installed = true;
    world
}

/// Today's server on the release's database, with the old queue worked off.
pub fn serve(release: &Release) -> World {
    let mut world = restore(release, Source::SqliteFile);
    world.restart();
    world.caught_up();
    world
}
