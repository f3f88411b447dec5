//! Puts a whole question to a rule's hooks.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::{Call, Needs, Question, Refusal, Rule, Ruling, needs, settings};

/// Gathers refusals, so that pods which are refused alike share one.
#[derive(Default)]
#[doc(hidden)]
pub struct Refusals(BTreeMap<(Cow<'static, str>, Vec<u32>), Vec<u32>>);

impl Refusals {
    /// Takes in the offers that some pods are refused for one reason.
    pub fn add(&mut self, pods: &[u32], offers: Vec<u32>, reason: Cow<'static, str>) {
        self.0.entry((reason, offers)).or_default().extend(pods);
    }

    /// What was gathered.
    pub fn finish(self) -> Vec<Refusal> {
        self.0.into_iter().map(|((reason, offers), pods)| Refusal { pods, offers, reason: reason.into() }).collect()
    }
}

/// `hooks.validate`, for calling a rule without a sandbox.
pub fn validate<R: Rule>(settings: &str) -> Result<Needs, String> {
    Ok(settings::parse::<R>(settings)?.needs())
}

/// `hooks.judge`, for calling a rule without a sandbox.
pub fn judge<R: Rule>(question: Question) -> Result<Ruling, String> {
    let Question { settings, data, time, pods, offers, nodes, pools, fleet, .. } = question;
    let rule = settings::parse::<R>(&settings)?;
    let data = serde_json::from_str(&data).map_err(|error| format!("the data is not JSON: {error}"))?;
    let call = &Call { time, fleet, data, pods };
    Ok(needs::within(rule.needs(), || {
        let mut refusals = Refusals::default();
        for (index, pods) in (0..).zip(&call.pods) {
            let mut by_reason = BTreeMap::<_, Vec<u32>>::new();
            for (offer, reason) in answers(&offers, |offer| rule.admit(call, pods, offer).err()) {
                by_reason.entry(reason).or_default().push(offer);
            }
            by_reason.into_iter().for_each(|(reason, offers)| refusals.add(&[index], offers, reason));
        }
        Ruling {
            refusals: refusals.finish(),
            exceptions: answers(&call.pods, |pods| Some(rule.except(call, pods)).filter(|count| *count > 0)),
            enforce: R::ENFORCE,
            prices: answers(&offers, |offer| {
                offer.price.and_then(|price| Some(rule.price(call, offer, price)).filter(|new| *new != price))
            }),
            withheld: answers(&call.pods, |pods| (pods.waiting > 0).then(|| rule.withhold(call, pods)).flatten()),
            kept: answers(&nodes, |node| rule.allow_removal(call, node).err().map(String::from)),
            replaced: answers(&nodes, |node| rule.replace(call, node)),
            headroom: answers(&pools, |pool| rule.headroom(call, pool)),
            ..Ruling::default()
        }
    }))
}

fn answers<T, A>(subjects: &[T], hook: impl Fn(&T) -> Option<A>) -> Vec<(u32, A)> {
    (0..).zip(subjects).filter_map(|(index, subject)| Some((index, hook(subject)?))).collect()
}

#[cfg(test)]
mod tests {
    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::{Offer, Pods, Verdict};

    #[derive(Default, Serialize, Deserialize)]
    struct OffSpot {
        asks: bool,
    }

    impl Rule for OffSpot {
        fn needs(&self) -> Needs {
            if self.asks { Needs::default().pod_label("tier") } else { Needs::default() }
        }

        fn admit(&self, _: &Call, pods: &Pods, offer: &Offer) -> Verdict {
            if pods.label("tier").is_some() && offer.capacity_type == "spot" { Err("no spot".into()) } else { Ok(()) }
        }
    }

    fn question(settings: &str) -> Question {
        let tiered = Pods { labels: vec![("tier".into(), "db".into())], ..Pods::default() };
        let offers = ["on-demand", "spot"].map(|it| Offer { capacity_type: it.into(), ..Offer::default() }).into();
        let pods = vec![Pods::default(), tiered.clone(), tiered];
        Question { settings: settings.into(), data: "null".into(), pods, offers, ..Question::default() }
    }

    #[test]
    fn pods_that_are_refused_alike_share_a_refusal() {
        let refusal = Refusal { pods: vec![1, 2], offers: vec![1], reason: "no spot".into() };
        let expected = Ruling { refusals: vec![refusal], ..Ruling::default() };
        assert_eq!(judge::<OffSpot>(question(r#"{"asks": true}"#)), Ok(expected));
    }

    #[test]
    #[should_panic(expected = r#"add `.pod_label("tier")` to its `needs`"#)]
    fn a_label_that_was_not_asked_for_is_never_taken_for_absent() {
        drop(judge::<OffSpot>(question("{}")));
    }

    #[test]
    fn a_setting_that_is_unknown_or_of_the_wrong_type_is_named() {
        assert_eq!(validate::<OffSpot>(r#"{"ask": 1}"#), Err("unknown setting `ask`; expected one of asks".into()));
        assert!(validate::<OffSpot>(r#"{"asks": 1}"#).unwrap_err().starts_with("asks: invalid type"));
    }
}
