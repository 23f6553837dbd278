//! The demo in headless Chromium, through WebDriver. `KERNELWATCH_SCREENSHOTS` names a folder for pictures.

use super::*;
use crate::support::world::{Process, request, send};
use reqwest::Method;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

/// Starts a program, and gives what follows `words` in its output.
fn started(command: &mut Command, words: &str) -> (Process, String) {
    let mut process = Process(command.stdout(Stdio::piped()).spawn().unwrap());
    let found = BufReader::new(process.0.stdout.as_mut().unwrap())
        .lines()
        .find_map(|line| Some(line.unwrap().split_once(words)?.1.to_owned()));
    (process, found.unwrap())
}

struct Browser {
    session: String,
    _driver: Process,
}

impl Browser {
    fn start() -> Self {
        let (driver, port) = started(Command::new("chromedriver").arg("--port=0"), "successfully on port ");
        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
        ];
        // Chromium will not start as root with its sandbox.
        #[cfg(unix)]
        arguments.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let root = format!("http://127.0.0.1:{}/session", port.trim_end_matches('.'));
        let wanted = json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": arguments}, "goog:loggingPrefs": {"browser": "ALL"}, "timeouts": {"implicit": 20_000}}}});
        let made = send(request(Method::POST, &root).json(&wanted)).json();
        Self { session: format!("{root}/{}", text(&made["value"]["sessionId"])), _driver: driver }
    }

    #[track_caller]
    fn call(&self, path: &str, body: Value) -> Value {
        send(request(Method::POST, &format!("{}/{path}", self.session)).json(&body)).json()["value"].take()
    }

    fn script(&self, script: &str) -> Value {
        self.call("execute/sync", json!({"script": script, "args": []}))
    }

    #[track_caller]
    fn find(&self, xpath: &str) -> String {
        text(
            self.call("element", json!({"using": "xpath", "value": xpath}))
                .as_object()
                .unwrap()
                .values()
                .next()
                .unwrap(),
        )
        .to_owned()
    }

    #[track_caller]
    fn click(&self, xpath: &str) {
        self.call(&format!("element/{}/click", self.find(xpath)), json!({}));
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.call("goog/cdp/execute", json!({"cmd": command, "params": parameters}))
    }

    /// Audits the page, narrow and wide, dark and light.
    #[track_caller]
    fn look(&self, name: &str, heading: &str) {
        self.find(&format!("//h1[contains(., '{heading}')]"));
        for (width, scheme) in [(375, "dark"), (375, "light"), (1280, "dark"), (1280, "light")] {
            let resize = |height: &Value| {
                self.devtools(
                    "Emulation.setDeviceMetricsOverride",
                    json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}),
                )
            };
            resize(&json!(700));
            self.devtools(
                "Emulation.setEmulatedMedia",
                json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
            );
            assert_eq!(self.script(include_str!("audit.js")), json!([]), "{name}, {width} wide, {scheme}");
            if let Some(folder) = std::env::var_os("KERNELWATCH_SCREENSHOTS") {
                resize(&self.script("return Math.min(document.documentElement.scrollHeight, 1500)"));
                let picture = base64::Engine::decode(
                    &base64::prelude::BASE64_STANDARD,
                    text(&self.devtools("Page.captureScreenshot", json!({}))["data"]),
                );
                std::fs::write(
                    std::path::Path::new(&folder).join(format!("{name}-{width}-{scheme}.png")),
                    picture.unwrap(),
                )
                .unwrap();
            }
        }
        assert_eq!(self.call("se/log", json!({"type": "browser"})), json!([]), "the console of {name}");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = world::try_send(request(Method::DELETE, &self.session));
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_browser_goes_from_the_overview_to_the_tanh_plot_and_the_upgrade() {
    let dir = tempfile::tempdir().unwrap();
    let (_demo, overview) = started(kernelwatch(dir.path()).args(["demo", "--listen", "127.0.0.1:0"]), "Dashboard: ");
    let browser = Browser::start();
    let follow = |words: &str| browser.click(&format!("//a[contains(., '{words}')]"));
    browser.call("url", json!({"url": overview}));
    browser.look("overview", "Needs attention");
    browser.click("//tr[@class='device']//a[.='h100']");
    browser.look("device", "h100");
    browser.find("//tr[contains(., 'upgrade') and contains(., 'toolkit 12.4 → 13.0')]");
    follow("Overview");

    browser.click("//tbody[contains(., 'H100')]//a[contains(., 'fast-math')]");
    browser.look("history", "numerics/h100/fast-math");
    browser.call(
        &format!("element/{}/value", browser.find("//a[contains(., 'tanh-f32')]")),
        json!({"text": "\u{e014}\u{e007}"}),
    );
    browser.look("result", "tanh-f32");
    follow("Its history");
    browser.find(
        "//figure[contains(., 'max_ulp') and contains(., 'toolkit 12.4 → 13.0') and contains(., '129.526 in run')]",
    );
    browser.look("test", "tanh-f32");

    browser.call("url", json!({"url": format!("{overview}/test?suite=speed&name=newton/f32")}));
    browser.find("//figure[contains(., 'time on h200-b, spread')]");
    browser.look("benchmark", "newton/f32");

    follow("Compare");
    browser.look("choose", "upgrade");
    browser.click("//form[input/@value='toolkit']//button");
    browser.find("//details[contains(summary, 'What breaks (2)')]//a[contains(., 'tanh-f32')]");
    browser.look("compare", "toolkit 12.4 → 13.0");

    follow("Matrix");
    browser.find("//p[@class='caption'][contains(., 'are real')]");
    browser.look("matrix", "disagree");
    follow("What does this mean?");
    browser.look("manual", "red");
    follow("Manual");
    browser.look("contents", "manual");
    follow("kernelwatch");
    follow("demo/made-up");
    browser.find("//p[@class='caption'][contains(., 'are made up')]");
    browser.look("made-up", "Needs attention");
    follow("Matrix");
    follow("by parameter");
    browser.look("pivot", "disagree");
    follow("Triage");
    browser.look("triage", "Triage");
    follow("generated/made-up-c");
    browser.look("long-history", "made-up-c");
    browser.call(
        &format!("element/{}/value", browser.find("//input[@name='q']")),
        json!({"text": "ADD(type=f32\u{e007}"}),
    );
    browser.find("//tbody//a[contains(., 'ADD(type=f32')]");
    browser.call("back", json!({}));
    follow("Show all");
    browser.look("rollup", "made-up-c");
    assert_eq!(
        browser.script("return [...document.querySelectorAll('.grid a')].filter((link) => link.tabIndex == 0).length"),
        1
    );
    follow("Posts");
    browser.look("posts", "Posts");
    follow("on PR 43");
    browser.look("pull", "PR 43");
    browser.click("//h2[.='Lanes']/following::a[contains(., 'run ')]");
    browser.look("run", "made-up-b");
    follow("kernelwatch");
    browser.look("home", "Repositories");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_browser_signs_in_with_github_and_out() {
    let mut world = World::with_app(Database::Sqlite);
    world.ran("h100 main@a", "add");
    world.github.state().people.visitor = "ada";
    // GitHub must send the browser back to an address that it can reach.
    let url = world.url.clone();
    world.variables.push(("KERNELWATCH_PUBLIC_URL", url.clone()));
    world.server = None;
    let _server = world::start(&mut world.admin(&["serve", "--listen", url.trim_start_matches("http://")]));
    let browser = Browser::start();
    browser.call("url", json!({"url": format!("{url}/acme/kernels/triage")}));
    browser.find("//h1[.='Sign in']");
    browser.call("se/log", json!({"type": "browser"}));
    browser.look("sign-in", "Sign in");
    browser.click("//a[.='Sign in with GitHub']");
    browser.look("signed-in", "Triage");
    browser.click("//button[.='Sign out']");
    browser.find("//p[contains(., 'Private repositories')]");
    browser.call("back", json!({}));
    browser.find("//h1[.='Sign in']");
}
