//! `bayplan policy new`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

use crate::output;

/// What sets a kind of project apart.
struct Template {
    /// The crate that it depends on, and where that is in a checkout.
    sdk: (&'static str, &'static str),
    files: &'static [(&'static str, &'static str)],
    flag: &'static str,
}

macro_rules! files {
    ($folder:literal $(, $more:literal)*) => {&[
        ("Cargo.toml", include_str!(concat!("../../../assets/template/", $folder, "/manifest.toml"))),
        (".cargo/config.toml", include_str!(concat!("../../../assets/template/", $folder, "/config.toml"))),
        (".gitignore", include_str!("../../../assets/template/gitignore")),
        ("README.md", include_str!(concat!("../../../assets/template/", $folder, "/README.md"))),
        ("src/lib.rs", include_str!(concat!("../../../assets/template/", $folder, "/lib.rs"))),
        $(($more, include_str!(concat!("../../../assets/template/", $folder, "/", $more))),)*
    ]};
}

const RULE: Template =
    Template { sdk: ("bayplan-rule", "guest/rule"), files: files!("rule", "rules.yaml"), flag: "--rules rules.yaml" };
const WHOLE: Template =
    Template { sdk: ("bayplan-policy", "guest/policy"), files: files!("whole"), flag: "--policy {artifact}" };

/// Names that would clash with a crate that every policy uses.
const TAKEN: [&str; 8] =
    ["alloc", "bayplan_contract", "bayplan_policy", "bayplan_rule", "core", "serde", "std", "test"];

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The folder to make; its last part names the crate and the policy
    #[arg(value_name = "NAME")]
    folder: PathBuf,

    /// Make a whole policy, which carries a planner of its own, instead of a rule
    #[arg(long)]
    whole: bool,

    /// Take Bayplan's crate from this checkout [default: the one that built this program]
    #[arg(long, value_name = "DIR", conflicts_with = "sdk_git")]
    sdk_path: Option<PathBuf>,

    /// Take Bayplan's crate from this Git repository
    #[arg(long, value_name = "URL", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    sdk_git: Option<String>,

    /// The commit or tag of that repository
    #[arg(long, value_name = "REV", requires = "sdk_git", conflicts_with = "sdk_path")]
    sdk_rev: Option<String>,
}

pub(super) fn execute(args: Args) -> Result<ExitCode> {
    let Template { sdk, files, flag } = if args.whole { WHOLE } else { RULE };
    let (name, source, folder) = (crate_name(&args.folder)?, source(&args, sdk)?, args.folder.display());
    let is_free = !args.folder.exists() || args.folder.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    ensure!(is_free, "{folder} already exists and is not an empty folder; choose another name");

    let artifact = format!("target/wasm32-unknown-unknown/release/{}.wasm", name.replace('-', "_"));
    for (file, template) in files {
        let text = template.replace("{name}", name).replace("{artifact}", &artifact).replace("{source}", &source);
        let path = args.folder.join(file);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    output::print(format_args!(
        "Created {folder}. Its code is in src/lib.rs. In that folder:\n  \
         cargo test\n  \
         cargo component build --release    # or: cargo build --release\n  \
         bayplan plan -f MANIFESTS {}\n",
        flag.replace("{artifact}", &artifact)
    ))?;
    Ok(ExitCode::SUCCESS)
}

/// cargo-component makes a WIT name of it, so it must be one as well as a crate's.
fn crate_name(folder: &Path) -> Result<&str> {
    let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let is_word = |word: &str| {
        word.starts_with(|first: char| first.is_ascii_lowercase())
            && word.chars().all(|each| each.is_ascii_lowercase() || each.is_ascii_digit())
    };
    ensure!(
        name.split(['-', '_']).all(is_word),
        "`{}` cannot name a policy; use lower-case words that each start with a letter, such as spot-first",
        folder.display()
    );
    ensure!(!TAKEN.contains(&name.replace('-', "_").as_str()), "`{name}` is the name of a crate that policies use");
    Ok(name)
}

/// The keys of the dependency on the crate `name`, which a checkout has at `place`.
fn source(args: &Args, (name, place): (&str, &str)) -> Result<String> {
    // A JSON string is also a TOML string.
    let key = |key: &str, value: &str| format!("{key} = {}", serde_json::Value::from(value));
    if let Some(url) = &args.sdk_git {
        let rev = args.sdk_rev.iter().map(|rev| key("rev", rev));
        return Ok([key("git", url)].into_iter().chain(rev).collect::<Vec<_>>().join(", "));
    }
    let built_from = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let checkout = args.sdk_path.as_ref().unwrap_or(&built_from);
    let is_the_crate = |folder: &PathBuf| {
        fs::read_to_string(folder.join("Cargo.toml"))
            .is_ok_and(|manifest| manifest.contains(&format!("name = {name:?}")))
    };
    // The folder of either crate will do for both.
    match (
        [checkout.join(place), checkout.clone(), checkout.join("../..").join(place)].into_iter().find(is_the_crate),
        &args.sdk_path,
    ) {
        (Some(folder), _) => Ok(key("path", &folder.canonicalize()?.to_string_lossy())),
        (None, Some(given)) => bail!("--sdk-path: {} is not a Bayplan checkout; it has no {place}", given.display()),
        (None, None) => bail!("say where the {name} crate is, with --sdk-git URL or --sdk-path DIR"),
    }
}
