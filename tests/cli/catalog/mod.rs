//! `bayplan catalog`.

mod import;
mod list;

use serde_json::Value;

use crate::support::bayplan;

struct Outcome {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

/// Runs `bayplan` in a folder, with arguments that have no spaces in them.
fn run(folder: &std::path::Path, arguments: &str) -> Outcome {
    let output = bayplan().current_dir(folder).args(arguments.split_whitespace()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

impl Outcome {
    #[track_caller]
    fn succeeded(&self) -> &str {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        &self.stdout
    }

    #[track_caller]
    fn items(&self) -> Vec<Value> {
        serde_json::from_str::<Value>(self.succeeded()).unwrap()["items"].as_array().unwrap().clone()
    }

    #[track_caller]
    fn assert_refused(&self, message: &str) {
        assert_eq!((self.code, self.stdout.as_str()), (Some(2), ""), "{}", self.stderr);
        assert!(self.stderr.contains(message), "{}", self.stderr);
    }
}
