//! The flags that make up the controller's settings.

use std::path::PathBuf;

use anyhow::{Result, bail};
use bayplan_objects::{Kind, Object, Scope, Selector};
use bayplan_reconcile::Settings;

use crate::commands::tuning::{BreakerArgs, TuningArgs};
use crate::recording::Recorder;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Loop")]
pub(super) struct LoopArgs {
    /// Plan and print, but change nothing; needs only read access and none of Bayplan's CRDs
    #[arg(long)]
    dry_run: bool,
    /// For a dry run: Pools and InstanceTypes from a file, a folder or `-`; repeats
    #[arg(short = 'f', long = "filename", value_name = "PATH", requires = "dry_run")]
    files: Vec<PathBuf>,
    /// Serve only the pods of this namespace; repeats [default: all]
    #[arg(short = 'n', long = "namespace", value_name = "NAME", value_delimiter = ',')]
    namespaces: Vec<String>,
    /// Serve only the pods that match this label selector [default: all]
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<Selector>,
    /// Keep the snapshot and decisions of the latest passes here, for `bayplan plan -f`
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
    /// How many recordings to keep
    #[arg(long, value_name = "COUNT", default_value = "100", requires = "record")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    record_keep: u32,
    #[command(flatten)]
    tuning: TuningArgs,
}

impl LoopArgs {
    pub(super) fn settings(&self, breakers: BreakerArgs) -> Result<Settings> {
        Ok(Settings {
            dry_run: self.dry_run,
            given: read_catalog(&self.files)?,
            scope: Scope {
                namespaces: self.namespaces.iter().cloned().collect(),
                selector: self.selector.clone().unwrap_or_default(),
            },
            unfiltered: std::env::var("ALL_POD_CHANGES_SIGNIFICANT").is_ok_and(|value| value == "true"),
            ..self.tuning.settings(&breakers)
        })
    }

    pub(super) fn recorder(&self) -> Result<Option<Recorder>> {
        self.record.as_ref().map(|folder| Recorder::open(folder, self.record_keep as usize)).transpose()
    }
}

fn read_catalog(files: &[PathBuf]) -> Result<Vec<Object>> {
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let mut input = crate::input::Input::default();
    input.read_paths(files, &mut |_| Ok(false))?;
    let read = input.cluster;
    let of_kind = |kind| read.keys(kind).into_iter().map(move |key| (kind, key));
    let kinds =
        [Kind::Pool, Kind::NodePool, Kind::InstanceType, Kind::Commitment, Kind::EC2NodeClass, Kind::NodeOverlay]
            .into_iter();
    let given: Vec<_> = kinds.flat_map(of_kind).filter_map(|(kind, key)| read.get(kind, key)).collect();
    if given.is_empty() {
        bail!(
            "the files of -f hold no Pool, NodePool, InstanceType, Commitment, EC2NodeClass or NodeOverlay; all else is read from the cluster"
        );
    }
    Ok(given)
}
