//! Headless Chromium, driven through its DevTools pipe: JSON messages, each ended by a zero byte.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use base64::prelude::*;
use serde_json::{Value, json};
use tempfile::TempDir;

const FLAGS: &str = "--headless --remote-debugging-pipe --use-angle=swiftshader --enable-unsafe-swiftshader \
                     --disable-quic --no-first-run \
                     --disable-background-networking --disable-component-update --disable-sync";

pub struct Browser {
    child: Child,
    commands: ChildStdin,
    messages: Receiver<Value>,
    session: Option<Value>,
    sent: u64,
    events: Vec<Value>,
    _profile: TempDir,
}

impl Browser {
    /// Starts the program that `CHROMIUM` names, or `chromium`, and opens a file in it.
    pub fn open(page: &Path) -> Self {
        let profile = TempDir::new().unwrap();
        // Chromium will not start its sandbox as root. A new folder's owner tells who we are.
        let as_root = profile.path().metadata().unwrap().uid() == 0;
        // It reads descriptor 3 and writes descriptor 4, which only a shell can arrange without `unsafe`.
        let mut child = Command::new("sh")
            .args(["-c", r#"exec "${CHROMIUM:-chromium}" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"])
            .args(FLAGS.split_whitespace())
            .args(as_root.then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (commands, replies) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            replies
                .split(0)
                .map_while(Result::ok)
                .try_for_each(|text| sender.send(serde_json::from_slice(&text).unwrap()))
        });

        let mut browser = Self { child, commands, messages, session: None, sent: 0, events: vec![], _profile: profile };
        browser.open_tab(page);
        browser
    }

    /// Goes on in a new tab, and returns the one that it leaves.
    pub fn open_tab(&mut self, page: &Path) -> Option<Value> {
        let left = self.session.take();
        let target = self.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached = self.call("Target.attachToTarget", json!({"targetId": target["targetId"], "flatten": true}));
        self.session = Some(attached["sessionId"].clone());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            self.call(&format!("{domain}.enable"), json!({}));
        }
        self.resize(1366, 768);
        self.visit(page);
        left
    }

    /// Likewise for one that is open.
    pub fn switch_tab(&mut self, tab: Option<Value>) -> Option<Value> {
        let left = std::mem::replace(&mut self.session, tab);
        self.call("Page.bringToFront", json!({}));
        left
    }

    /// Waits until the page, or the one that is being loaded in its place, makes `condition` true.
    pub fn wait_for(&mut self, condition: &str) {
        let expression = format!("document.readyState === 'complete' && Boolean({condition})");
        for _ in 0..2400 {
            if self.try_call("Runtime.evaluate", json!({"expression": expression}))["result"]["result"]["value"] == true
            {
                return;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        panic!("it never came true that {condition}");
    }

    /// As the browser's dialogue does.
    pub fn choose_file(&mut self, id: &str, file: &Path) {
        let input = self.call("Runtime.evaluate", json!({"expression": format!("document.getElementById('{id}')")}));
        self.call("DOM.setFileInputFiles", json!({"objectId": input["result"]["objectId"], "files": [file]}));
    }

    pub fn visit(&mut self, page: &Path) {
        self.load("Page.navigate", json!({"url": format!("file://{}", page.display())}));
    }

    /// Loads the page again, and runs `script` before its own.
    pub fn reload(&mut self, script: &str) {
        self.call("Page.addScriptToEvaluateOnNewDocument", json!({"source": script}));
        self.load("Page.reload", json!({}));
    }

    fn load(&mut self, method: &str, params: Value) {
        self.events.clear();
        self.call(method, params);
        while !self.events.iter().any(|event| event["method"] == "Page.loadEventFired") {
            let event = self.receive();
            self.events.push(event);
        }
    }

    fn receive(&mut self) -> Value {
        self.messages.recv_timeout(Duration::from_secs(120)).expect("no answer from chromium; is it installed?")
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut reply = self.try_call(method, params);
        assert!(reply["error"].is_null(), "{method}: {reply}");
        reply["result"].take()
    }

    fn try_call(&mut self, method: &str, params: Value) -> Value {
        self.sent += 1;
        let mut command = json!({"id": self.sent, "method": method, "params": params});
        if let Some(session) = &self.session {
            command["sessionId"] = session.clone();
        }
        write!(self.commands, "{command}\0").expect("chromium has gone; is it installed?");
        loop {
            let message = self.receive();
            if message["id"] == self.sent {
                return message;
            }
            self.events.push(message);
        }
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        let mut reply =
            self.call("Runtime.evaluate", json!({"expression": script, "returnByValue": true, "awaitPromise": true}));
        assert!(reply["exceptionDetails"].is_null(), "{script}: {reply}");
        reply["result"]["value"].take()
    }

    /// The text of every element that a selector matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let script = format!("[...document.querySelectorAll({})].map((e) => e.textContent)", json!(selector));
        serde_json::from_value(self.evaluate(&script)).unwrap()
    }

    /// The text of the first.
    pub fn text(&mut self, selector: &str) -> String {
        self.texts(selector).into_iter().next().unwrap_or_else(|| panic!("there is no {selector}"))
    }

    /// An element's distance from the top of the window.
    pub fn top(&mut self, selector: &str) -> f64 {
        self.evaluate(&format!("document.querySelector({}).getBoundingClientRect().top", json!(selector)))
            .as_f64()
            .unwrap()
    }

    /// Puts a finger on an element's middle, moves it up by so many pixels, and lifts it.
    pub fn touch(&mut self, selector: &str, distance: u32) {
        let [x, y] = self.locate(selector, [0.5; 2]);
        let point = |moved: u32| json!([{"x": x, "y": y - f64::from(moved)}]);
        self.call("Input.dispatchTouchEvent", json!({"type": "touchStart", "touchPoints": point(0)}));
        for moved in (10..=distance).step_by(10) {
            self.call("Input.dispatchTouchEvent", json!({"type": "touchMove", "touchPoints": point(moved)}));
        }
        self.call("Input.dispatchTouchEvent", json!({"type": "touchEnd", "touchPoints": []}));
        self.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done, 50)))");
    }

    /// `Shift+` in front of the key holds that down.
    pub fn press(&mut self, key: &str) {
        let (key, modifiers) = key.strip_prefix("Shift+").map_or((key, 0), |key| (key, 8));
        for kind in ["keyDown", "keyUp"] {
            self.call(
                "Input.dispatchKeyEvent",
                json!({"type": kind, "key": key, "modifiers": modifiers, "text": if key == "Enter" { "\r" } else { "" }}),
            );
        }
    }

    /// Clicks at fractions of an element's width and height.
    pub fn click(&mut self, selector: &str, place: [f64; 2]) {
        self.mouse(selector, place, &["mouseMoved", "mousePressed", "mouseReleased"]);
    }

    fn locate(&mut self, selector: &str, [across, down]: [f64; 2]) -> [f64; 2] {
        let element = format!("document.querySelector({})", json!(selector));
        let place = self.evaluate(&format!(
            "{element}.scrollIntoView({{block: 'center'}}); {element}.getBoundingClientRect().toJSON()"
        ));
        let along = |start: &str, extent: &str, part: f64| {
            place[start].as_f64().unwrap() + place[extent].as_f64().unwrap() * part
        };
        [along("x", "width", across), along("y", "height", down)]
    }

    pub fn mouse(&mut self, selector: &str, place: [f64; 2], events: &[&str]) {
        let [x, y] = self.locate(selector, place);
        for kind in events {
            let event = json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
        self.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))");
    }

    /// Types over the selection.
    pub fn type_text(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text}));
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    /// Checks that neither the page nor its code needs sideways scrolling and that all text can be read, on screens of
    /// several sizes. Leaves screenshots to look at.
    pub fn assert_fits(&mut self, name: &str) {
        for (device, width, height) in
            [("phone", 390, 1600), ("tablet", 1024, 1400), ("desktop", 1920, 1080), ("laptop", 1366, 768)]
        {
            self.resize(width, height);
            let spill = self.evaluate("Math.max(...[...document.querySelectorAll('html, pre, .grid')].map((e) => e.scrollWidth - e.clientWidth))");
            assert_eq!(spill, 0, "the page is too wide for a {device}");
            let smallest = self.evaluate("Math.min(...[...document.querySelectorAll('span, td, p')].map((e) => parseFloat(getComputedStyle(e).fontSize)))");
            assert!(smallest.as_f64().unwrap() >= 12.0, "text of {smallest} px on a {device}");
            // In the light on two of them, and in the dark on the others.
            let scheme = json!({"name": "prefers-color-scheme", "value": if width < 1366 { "dark" } else { "light" }});
            self.call("Emulation.setEmulatedMedia", json!({"features": [scheme]}));
            assert_eq!(self.evaluate(include_str!("legible.js")), json!([]), "{name} on a {device}");
            self.evaluate("scrollTo(0, 0)");
            let shot = self.call("Page.captureScreenshot", json!({}));
            let png = BASE64_STANDARD.decode(shot["data"].as_str().unwrap()).unwrap();
            std::fs::write(format!("{}/{name}-{device}.png", env!("CARGO_TARGET_TMPDIR")), png).unwrap();
        }
    }

    /// Checks that nothing has reached the console, and that nothing but the page itself was requested.
    pub fn assert_quiet(&mut self) {
        self.evaluate("0");
        let of = |method: &'static str| self.events.iter().filter(move |event| event["method"] == method);
        for method in ["Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"] {
            assert_eq!(of(method).next(), None);
        }
        let urls = of("Network.requestWillBeSent").map(|event| event["params"]["request"]["url"].as_str().unwrap());
        let urls: Vec<_> = urls.filter(|url| !url.starts_with("data:")).collect();
        assert!(matches!(urls[..], [page] if page.starts_with("file://")), "{urls:?}");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Asked to close, it ends its own helper processes before the profile is deleted.
        if write!(self.commands, "{}\0", json!({"id": 0, "method": "Browser.close"})).is_err() {
            let _ = self.child.kill();
        }
        let _ = self.child.wait();
    }
}
