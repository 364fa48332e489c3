//! Headless Chromium, through WebDriver.

use base64::{Engine, prelude::BASE64_STANDARD};
use tempfile::TempDir;

use super::*;

pub const ENTER: &str = "\u{e007}";
const TAB: &str = "\u{e004}";
const PHONE_WIDTH: u32 = 390;

pub struct Browser {
    session: String,
    _driver: Daemon,
    _scratch: TempDir,
}

fn post(url: &str, body: Value) -> Value {
    let mut answer: Value = RUNTIME
        .block_on(async {
            PLAIN_CLIENT
                .post(url)
                .json(&body)
                .send()
                .await?
                .json()
                .await
        })
        .unwrap();
    assert!(answer["value"]["error"].is_null(), "{url}: {answer}");
    answer["value"].take()
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let (port, scratch) = (free_port(), TempDir::new().unwrap());
        let mut command = debian("usr/lib/chromium/chromedriver");
        command.envs(
            ["TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"].map(|name| (name, scratch.path())),
        );
        let driver = Daemon::start(command.arg(format!("--port={port}"))).listening(port);
        let flags = "--headless --window-size=1180,960 --hide-scrollbars --disable-gpu --disable-quic --disable-dev-shm-usage --no-first-run \
            --disable-background-networking --disable-component-update --disable-sync --no-proxy-server";
        let flags: Vec<_> = flags
            .split_whitespace()
            .chain(is_root().then_some("--no-sandbox"))
            .collect();
        let wanted = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "WARNING"}});
        let started = post(
            &format!("http://127.0.0.1:{port}/session"),
            json!({"capabilities": {"alwaysMatch": wanted}}),
        );
        let session = format!(
            "http://127.0.0.1:{port}/session/{}",
            started["sessionId"].text()
        );
        let browser = Self {
            session,
            _driver: driver,
            _scratch: scratch,
        };
        browser.send("url", json!({"url": url}));
        browser
    }

    pub fn send(&self, command: &str, body: Value) -> Value {
        post(&format!("{}/{command}", self.session), body)
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.send(
            "execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    /// Waits until an element that matches shows this text.
    #[track_caller]
    pub fn wait_for(&self, selector: &str, text: &str) {
        let found = format!(
            "[...document.querySelectorAll({selector:?})].some((node) => node.textContent.includes({text:?}))"
        );
        until(&format!("{selector} shows {text}"), || {
            self.evaluate(&found) == true
        });
    }

    pub fn press(&self, keys: &str) {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.send(
            "actions",
            json!({"actions": [{"type": "key", "id": "keys", "actions": strokes.collect::<Value>()}]}),
        );
    }

    /// Presses Tab until the control with this text has the focus, and then Enter.
    #[track_caller]
    pub fn choose(&self, text: &str) {
        until(&format!("{text} has the focus"), || {
            self.press(TAB);
            self.evaluate("document.activeElement.textContent") == text
        });
        self.press(ENTER);
    }

    /// Presses Tab until the field with this label has the focus, which selects its text, and types over that.
    #[track_caller]
    pub fn fill(&self, label: &str, keys: &str) {
        until(&format!("the field {label} has the focus"), || {
            self.press(TAB);
            self.evaluate("document.activeElement.labels?.[0]?.firstChild.data") == label
        });
        self.press(keys);
    }

    /// Saves the page in both themes and on a phone, in `screenshots` beside the binary. Nothing may be off the phone.
    pub fn photograph(&self, name: &str) {
        let devtools = |command: &str, given: Value| {
            self.send("goog/cdp/execute", json!({"cmd": command, "params": given}))
        };
        let folder = build_folder().join("screenshots");
        std::fs::create_dir_all(&folder).unwrap();
        let save = |variant: &str| {
            let image = BASE64_STANDARD
                .decode(devtools("Page.captureScreenshot", json!({}))["data"].text())
                .unwrap();
            std::fs::write(folder.join(format!("{name}-{variant}.png")), image).unwrap();
        };
        let [light, dark] = ["light", "dark"].map(|theme| {
            devtools(
                "Emulation.setEmulatedMedia",
                json!({"features": [{"name": "prefers-color-scheme", "value": theme}]}),
            );
            save(theme);
            self.evaluate("getComputedStyle(document.body).color")
        });
        assert_ne!(light, dark);

        let phone =
            json!({"width": PHONE_WIDTH, "height": 1100, "deviceScaleFactor": 1, "mobile": false});
        devtools("Emulation.setDeviceMetricsOverride", phone);
        save("phone");
        let off_screen = format!(
            "[...document.querySelectorAll('td, .notice, button, input, .tree li')]
               .filter((node) => node.getBoundingClientRect().right > {PHONE_WIDTH}).map((node) => node.outerHTML)"
        );
        assert_eq!(self.evaluate(&off_screen), json!([]));
        devtools("Emulation.clearDeviceMetricsOverride", json!({}));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = RUNTIME.block_on(async { PLAIN_CLIENT.delete(&self.session).send().await });
    }
}
