//! A `bayplan run` process.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::{ControlPlane, free_port, wait_for, wait_until};

const LOG_LINES_ON_FAILURE: usize = 60;

/// Killed when dropped. If the test is failing, the end of its log is printed.
pub(crate) struct Running {
    child: Child,
    log: PathBuf,
    /// Where it serves health and metrics: `127.0.0.1:PORT`.
    pub(crate) address: String,
}

impl ControlPlane {
    /// Starts `bayplan run ARGS --listen ADDRESS` under the chart's ServiceAccount. Does not wait for it to be ready.
    pub(crate) fn run(&self, args: &[&str]) -> Running {
        self.run_with(args, |_| ())
    }

    /// As [`Self::run`]; `adjust` may set environment variables, `KUBECONFIG` among them.
    pub(crate) fn run_with(&self, args: &[&str], adjust: impl FnOnce(&mut Command)) -> Running {
        let port = free_port();
        let address = format!("127.0.0.1:{port}");
        let log = self.path(&format!("bayplan-{port}.log"));
        let file = File::create(&log).unwrap();
        let mut command = self.bayplan();
        command.env("KUBECONFIG", self.service_account(args));
        command.arg("run").args(args).args(["--listen", &address]);
        command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file);
        adjust(&mut command);
        Running { child: command.spawn().unwrap(), log, address }
    }
}

impl Running {
    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Everything that it has written so far.
    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub(crate) fn wait_for_log(&self, text: &str) {
        wait_until(&format!("the log says {text:?}"), || self.log().contains(text));
    }

    /// The status code and body, or `None` if nothing answers.
    pub(crate) fn http_get(&self, path: &str) -> Option<(u16, String)> {
        let mut stream = TcpStream::connect(&self.address).ok()?;
        stream.set_read_timeout(Some(Duration::from_secs(30))).ok()?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).ok()?;
        let mut response = String::new();
        stream.read_to_string(&mut response).ok()?;
        let (head, body) = response.split_once("\r\n\r\n")?;
        Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned()))
    }

    /// The sum of the samples of `/metrics` that start with `prefix`: a name, perhaps with labels.
    pub(crate) fn metric(&self, prefix: &str) -> f64 {
        let (_, text) = wait_for("/metrics answers", || self.http_get("/metrics"));
        let samples = text.lines().filter(|line| line.starts_with(prefix));
        samples.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum()
    }

    pub(crate) fn wait_until_ready(&mut self) {
        wait_until("bayplan is ready", || {
            assert_eq!(self.child.try_wait().unwrap(), None, "bayplan has exited");
            matches!(self.http_get("/readyz"), Some((200, _)))
        });
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub(crate) fn wait_for_exit(&mut self) -> ExitStatus {
        wait_for("bayplan exits", || self.child.try_wait().unwrap())
    }

    /// `kill -9`.
    pub(crate) fn kill(&mut self) {
        // Both fail only if it has already ended.
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            let tail = &lines[lines.len().saturating_sub(LOG_LINES_ON_FAILURE)..];
            eprintln!("--- the log of bayplan at {} ends:\n{}\n---", self.address, tail.join("\n"));
        }
    }
}
