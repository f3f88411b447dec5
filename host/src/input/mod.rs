//! Reads the files that people bring.
//!
//! ```text
//! files -> bayplan_manifests -> Document -> copies -> Cluster
//! ```
//!
//! Every step streams, so memory follows what Bayplan keeps of the objects and not the files' size.

mod copies;
mod files;
mod live;
#[cfg(test)]
mod tests;
mod timeline;
mod typos;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use bayplan_manifests::{Document, Fault, Found, MOST_OBJECTS};
use bayplan_objects::{Cluster, Kind, Object, ParseError, PrepareError, Translation, Warning, translate};

use self::copies::{Copies, Origin};
pub(crate) use self::files::is_input_extension;
use self::live::Listed;
pub(crate) use self::timeline::{TimelineStep, Timelines, parse_span};
use crate::recording::Recording;
use crate::report::count;

/// How many warnings about the input are worth showing.
const MOST_WARNINGS: usize = 10;
/// How much of a file is looked at to tell a recording from manifests.
const HEAD_BYTES: u64 = 4096;
/// The most bytes of a recording, which is read whole.
const RECORDING_BYTES: u64 = 1 << 30;

/// Is offered each object of a kind that the converter does not know, and says whether it took it.
pub(crate) type Extra<'a> = &'a mut dyn FnMut(&Document<'_>) -> Result<bool>;

/// What has been read so far.
#[derive(Default)]
pub(crate) struct Input {
    pub(crate) cluster: Cluster,
    /// A recorded pass, if a file was one.
    pub(crate) recording: Option<Recording>,
    sources: Vec<String>,
    copies: Copies,
    timelines: Vec<timeline::Written>,
    objects: usize,
    /// How many objects of each kind nobody reads.
    skipped: BTreeMap<String, usize>,
    /// By kind, those that may make pods and are not read: the first, and how many.
    unexpanded: BTreeMap<String, (String, usize)>,
    warnings: Vec<String>,
    forbidden: Vec<Kind>,
    progress: Option<indicatif::ProgressBar>,
}

impl Input {
    /// Input that counts its objects on `progress` as it reads them.
    pub(crate) fn showing(progress: indicatif::ProgressBar) -> Self {
        Self { progress: Some(progress), ..Self::default() }
    }

    /// Reads files, folders, and stdin for `-`.
    pub(crate) fn read_paths(&mut self, paths: &[PathBuf], extra: Extra<'_>) -> Result<()> {
        for source in files::find(paths)? {
            self.read(source.name(), &mut source.open()?, source.in_folder, extra)?;
        }
        Ok(())
    }

    /// Reads every kind that the converter knows from a cluster.
    pub(crate) async fn read_cluster(&mut self, client: &kube::Client) -> Result<()> {
        self.sources.push("the cluster".to_owned());
        for &kind in Kind::ALL {
            let listed = live::list(client, kind, |json| {
                let document = Document { api_version: kind.api_version(), kind: kind.name(), json, line: 0 };
                self.take(&document, &mut |_| Ok(false)).map_err(|fault| anyhow!("in the cluster: {}", fault.message))
            });
            if listed.await? == Listed::Forbidden {
                let needed = matches!(kind, Kind::Pod | Kind::Node);
                ensure!(
                    !needed,
                    "these credentials may not list {} in the whole cluster, and a plan needs them",
                    kind.plural()
                );
                self.forbidden.push(kind);
            }
        }
        Ok(())
    }

    /// Expands workloads and fills in what an API server would. Call it once, after all reading.
    pub(crate) fn prepare(&mut self) -> Result<Vec<Warning>> {
        self.cluster.prepare().map_err(|error| self.locate(&error).unwrap_or_else(|| error.into()))
    }

    /// The error with its object's file and line, if that object is of this input.
    pub(crate) fn locate(&self, error: &PrepareError) -> Option<anyhow::Error> {
        Some(anyhow!("{}: {error}", self.place(self.copies.origin(error.kind, &error.key)?)))
    }

    /// Parses the Timelines, which then no longer count as skipped.
    pub(crate) fn take_timelines(&mut self) -> Result<Timelines> {
        self.skipped.entry(timeline::KIND.to_owned()).and_modify(|skipped| *skipped -= self.timelines.len());
        self.skipped.retain(|_, skipped| *skipped > 0);
        Timelines::parse(std::mem::take(&mut self.timelines))
    }

    /// How many objects were read, skipped ones included.
    pub(crate) fn objects(&self) -> usize {
        self.objects
    }

    /// The kinds that the cluster would not list.
    pub(crate) fn forbidden(&self) -> &[Kind] {
        &self.forbidden
    }

    /// What was read in a way that its author may not have meant.
    pub(crate) fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// A sentence on each kind whose pods a plan lacks.
    pub(crate) fn unexpanded(&self) -> impl Iterator<Item = String> {
        self.unexpanded.values().map(|(first, number)| {
            let more = if *number > 1 { format!(", and {} more of its kind,", number - 1) } else { String::new() };
            format!("{first}{more} may make pods that the plan lacks; add those as a Deployment, or leave it out")
        })
    }

    /// What was read and not used.
    pub(crate) fn notes(&self) -> Vec<String> {
        let kinds: Vec<_> = self.skipped.iter().map(|(kind, number)| format!("{number} {kind}")).collect();
        let skipped = count(self.skipped.values().sum(), "object");
        let skipped = format!("skipped {skipped} of kinds that play no part in a plan: {}", kinds.join(", "));
        let outranked =
            format!("{} gave way to a newer copy or to a manifest", count(self.copies.outranked(), "object"));
        [(!kinds.is_empty()).then_some(skipped), (self.copies.outranked() > 0).then_some(outranked)]
            .into_iter()
            .flatten()
            .collect()
    }

    fn read(&mut self, name: String, source: &mut dyn Read, in_folder: bool, extra: Extra<'_>) -> Result<()> {
        let mut head = Vec::new();
        source.take(HEAD_BYTES).read_to_end(&mut head).map_err(|error| anyhow!("cannot read {name}: {error}"))?;
        let mut source = head.as_slice().chain(source);
        if Recording::is_announced_by(&head) {
            return self.read_recording(&name, &mut source);
        }

        self.sources.push(name.clone());
        let (objects_before, mut not_an_object) = (self.objects, None);
        let outcome = bayplan_manifests::read(&mut source, &mut |found| match found {
            Found::Object(document) => self.take(&document, extra),
            Found::NotAnObject(fault) if in_folder => {
                not_an_object.get_or_insert(fault);
                Ok(())
            }
            Found::NotAnObject(fault) => Err(fault),
            Found::Warning(warning) => {
                self.warn(format!("{name}:{warning}"));
                Ok(())
            }
        });
        outcome.map_err(|fault| anyhow!("{name}:{fault}"))?;
        match not_an_object {
            // Among manifests, an object with no kind is a mistake. Alone, it is some other tool's file.
            Some(fault) if self.objects > objects_before => return Err(anyhow!("{name}:{fault}")),
            Some(fault) => self.warn(format!("skipped {name}:{fault}")),
            None if self.objects == objects_before && !in_folder => self.warn(format!("{name} holds no object")),
            None => {}
        }
        Ok(())
    }

    fn read_recording(&mut self, name: &str, source: &mut dyn Read) -> Result<()> {
        ensure!(self.recording.is_none(), "{name} is a second recording; replay one at a time");
        let mut bytes = Vec::new();
        source.take(RECORDING_BYTES).read_to_end(&mut bytes).map_err(|error| anyhow!("cannot read {name}: {error}"))?;
        let limit = RECORDING_BYTES >> 30;
        ensure!((bytes.len() as u64) < RECORDING_BYTES, "{name} is past the limit of {limit} GiB for a recording");
        self.recording = Some(Recording::parse(&bytes).map_err(|error| error.context(name.to_owned()))?);
        Ok(())
    }

    fn take(&mut self, document: &Document<'_>, extra: Extra<'_>) -> Result<(), Fault> {
        let fault = |message: String| Fault::new(document.line, message);
        self.objects += 1;
        if self.objects > MOST_OBJECTS {
            return Err(fault(format!("the input is past the limit of {}", count(MOST_OBJECTS, "object"))));
        }
        if let Some(progress) = self.progress.as_ref().filter(|_| self.objects.is_multiple_of(1000)) {
            progress.set_message(format!("Reading: {}", count(self.objects, "object")));
        }
        let Some(kind) = Kind::of(document.api_version, document.kind) else {
            return match extra(document) {
                Ok(true) => Ok(()),
                Ok(false) => self.skip(document),
                Err(error) => Err(fault(format!("{}: {error:#}", document.title()))),
            };
        };
        let object = if document.api_version == kind.api_version() {
            Object::from_json(kind, document.json)
        } else {
            Object::from_version(kind, document.api_version, &parse(document)?)
        };
        self.add(object.map_err(|error| misread(document, &error))?, document)
    }

    fn add(&mut self, object: Object, document: &Document<'_>) -> Result<(), Fault> {
        let fault = |message: String| Fault::new(document.line, message);
        // Finding the line parses the object again, so that stops when warnings are no longer kept.
        if let Some(field) = typos::in_names(&object).filter(|_| self.warnings.len() <= MOST_WARNINGS) {
            let place = self.place(self.origin(document.line_of(field)));
            let advice = "Kubernetes would refuse it; use lower-case letters and digits, with `-` between them";
            self.warn(format!("{place}: {}: {field}: {advice}", document.title()));
        }
        let advice = if object.meta().resource_version.is_empty() {
            "remove one, or rename it"
        } else {
            "remove one or, if one is an edit, its metadata.resourceVersion"
        };
        let origin = self.origin(document.line);
        let added = self.copies.add(&mut self.cluster, object, origin);
        added.map_err(|other| {
            fault(format!("{} differs from its copy at {}; {advice}", document.title(), self.place(other)))
        })
    }

    /// Takes what an object of an unknown kind stands for, unless that is a typo for a known one.
    fn skip(&mut self, document: &Document<'_>) -> Result<(), Fault> {
        if let Some((field, typo)) = typos::in_kind(document) {
            return Err(Fault::new(document.line_of(field), typo));
        }
        if (document.api_version, document.kind) == (timeline::API_VERSION, timeline::KIND) {
            let source = self.place(self.origin(0));
            self.timelines.push(timeline::Written { source, line: document.line, json: document.json.to_owned() });
        }
        match translate(document.api_version, document.kind, &parse(document)?).map_err(|it| misread(document, &it))? {
            Translation::Workloads(objects) => objects.into_iter().try_for_each(|object| self.add(object, document))?,
            Translation::Floor(floor) => self.cluster.add_floor(floor),
            Translation::Unexpanded => {
                let first = format!("{} at {}", document.title(), self.place(self.origin(document.line)));
                self.unexpanded.entry(document.kind.to_owned()).or_insert((first, 0)).1 += 1;
            }
            Translation::Nothing => *self.skipped.entry(document.kind.to_owned()).or_default() += 1,
        }
        Ok(())
    }

    /// Keeps the first few warnings.
    fn warn(&mut self, warning: String) {
        match self.warnings.len() {
            ..MOST_WARNINGS => self.warnings.push(warning),
            MOST_WARNINGS => self.warnings.push("more warnings about the input are not shown".to_owned()),
            _ => {}
        }
    }

    /// A line of the source that is being read.
    fn origin(&self, line: usize) -> Origin {
        Origin { source: self.sources.len() - 1, line }
    }

    fn place(&self, origin: Origin) -> String {
        let source = &self.sources[origin.source];
        if origin.line == 0 { source.clone() } else { format!("{source}:{}", origin.line) }
    }
}

fn parse(document: &Document<'_>) -> Result<serde_json::Value, Fault> {
    serde_json::from_str(document.json)
        .map_err(|error| Fault::new(document.line, format!("{}: {error}", document.title())))
}

fn misread(document: &Document<'_>, error: &ParseError) -> Fault {
    Fault::new(document.line_of(&error.path), format!("{}: {error}", document.title()))
}
