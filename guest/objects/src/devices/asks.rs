//! What a pod's claims ask for, with their templates and classes looked up.

use super::Expression;
use crate::model::claims::{ClaimSpec, DeviceClass, Request, ResourceClaim};
use crate::model::pod_spec::PodClaim;
use crate::{Cluster, Device, Kind, Pod};

/// As in the API server.
const MOST_REQUESTS: usize = 32;
const MOST_OPTIONS: usize = 8;

/// One of a pod's claims.
#[derive(Clone, Copy)]
pub(crate) struct Claimed<'a> {
    /// What the pod calls it.
    pub(crate) name: &'a str,
    pub(crate) spec: &'a ClaimSpec,
    /// The object, if the pod names it. Other pods may too.
    pub(crate) named: Option<&'a ResourceClaim>,
}

/// One way to meet a request.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ask<'a> {
    pub(crate) class: &'a str,
    /// Those of the class, and then its own.
    pub(crate) selectors: Vec<&'a Expression>,
    /// How many of those are the class's.
    of_class: usize,
    /// None for all that match. Admin access takes 0.
    pub(crate) count: Option<u32>,
    /// The constraints that bind it, each as its index in the claim and its attribute.
    pub(crate) matches: Vec<(usize, &'a str)>,
}

/// The options of each request of one claim.
pub(crate) type Wish<'a> = Vec<Vec<Ask<'a>>>;

/// Why a claim cannot be modelled: words that follow its name, and the object that is missing, if one is.
pub(crate) type Obstacle = (String, Option<(Kind, String)>);

impl<'a> Ask<'a> {
    /// For one device of the class.
    pub(crate) fn of_class(class: &'a DeviceClass) -> Self {
        let selectors = Vec::from_iter(class.spec.selectors.iter().map(|each| &each.cel.expression));
        Self { class: &class.meta.name, of_class: selectors.len(), selectors, count: Some(1), matches: Vec::new() }
    }

    pub(crate) fn selects(&self, device: &Device) -> Result<bool, String> {
        self.selectors.iter().map(|each| each.selects(device)).find(|verdict| *verdict != Ok(true)).unwrap_or(Ok(true))
    }

    /// Such as `device of class gpu where device.driver == "x"`.
    pub(crate) fn describe(&self) -> String {
        let own = self.selectors[self.of_class..].iter().map(|it| Vec::from_iter(it.text.split_whitespace()).join(" "));
        let own = Vec::from_iter(own).join(" and ");
        format!("device of class {}{}{own:.300}", self.class, if own.is_empty() { "" } else { " where " })
    }
}

impl Cluster {
    pub(crate) fn claimed<'a>(&'a self, pod: &'a Pod, claim: &'a PodClaim) -> Result<Claimed<'a>, Obstacle> {
        let (namespace, name) = (&pod.meta.namespace, &claim.name);
        let missing = |what: &str, kind, name: &str| {
            (format!("whose {what} is missing"), Some((kind, format!("{namespace}/{name}"))))
        };
        if !claim.resource_claim_name.0.is_empty() {
            let found = self.resource_claims.named(namespace, &claim.resource_claim_name.0);
            let found =
                found.ok_or_else(|| missing("ResourceClaim", Kind::ResourceClaim, &claim.resource_claim_name.0))?;
            return Ok(Claimed { name, spec: &found.spec, named: Some(found) });
        }
        let template = &claim.resource_claim_template_name.0;
        let made = || {
            let status = pod.status.claims.iter().find(|status| status.name == claim.name)?;
            Some(&self.resource_claims.named(namespace, &status.resource_claim_name.0)?.spec)
        };
        // A successor's claim is made from the template. A dump may have only the claim that was.
        let spec = self.claim_templates.named(namespace, template).map(|it| &it.spec.spec);
        let spec = spec.or_else(|| made().filter(|_| self.is_offline || pod.node.is_empty()));
        Ok(Claimed {
            name,
            spec: spec.ok_or_else(|| missing("template", Kind::ResourceClaimTemplate, template))?,
            named: None,
        })
    }

    pub(crate) fn wish<'a>(&'a self, spec: &'a ClaimSpec) -> Result<Wish<'a>, Obstacle> {
        let (requests, constraints) = (&spec.devices.requests, &spec.devices.constraints);
        if constraints.iter().any(|constraint| constraint.match_attribute.is_empty()) {
            return Err(("which has a constraint other than matchAttribute".to_owned(), None));
        }
        if requests.len().max(constraints.len()) > MOST_REQUESTS
            || requests.iter().any(|it| it.options().len() > MOST_OPTIONS)
        {
            return Err((
                format!("which has more than {MOST_REQUESTS} requests or constraints, or {MOST_OPTIONS} options"),
                None,
            ));
        }
        let ask = |request: &Request, option: &'a Request| {
            let is_named =
                |name: &String| *name == request.name || name.split_once('/') == Some((&request.name, &option.name));
            let binding = constraints
                .iter()
                .enumerate()
                .filter(|(_, it)| it.requests.is_empty() || it.requests.iter().any(is_named));
            Ok(Ask { matches: binding.map(|(index, it)| (index, &*it.match_attribute)).collect(), ..self.ask(option)? })
        };
        requests.iter().map(|request| request.options().iter().map(|option| ask(request, option)).collect()).collect()
    }

    fn ask<'a>(&'a self, option: &'a Request) -> Result<Ask<'a>, Obstacle> {
        let name = &option.device_class_name;
        let class = self.device_classes.get(name);
        let class = class
            .ok_or_else(|| (format!("whose DeviceClass {name} is missing"), Some((Kind::DeviceClass, name.clone()))))?;
        let mut ask = Ask::of_class(class);
        ask.selectors.extend(option.selectors.iter().map(|each| &each.cel.expression));
        ask.count = match option.allocation_mode.as_str() {
            _ if option.capacity.is_some() => {
                return Err(("which asks for part of a device's capacity".to_owned(), None));
            }
            "" | "ExactCount" | "All" if option.admin_access => Some(0),
            "" | "ExactCount" => Some(option.count.max(1)),
            "All" => None,
            mode => return Err((format!("whose allocationMode is {mode:.40}"), None)),
        };
        match ask.selectors.iter().find_map(|selector| selector.parsed().err()) {
            Some(why) => Err((format!("with a selector that {why}"), None)),
            None => Ok(ask),
        }
    }
}
