//! Hands the metrics to whatever recorder the host program has installed for the `metrics` crate.
//!
//! That crate's counters are whole numbers and its histograms take single samples. So totals of
//! seconds go out as gauges, and the histogram as counters with an `le` label, under the same names.

use std::collections::{BTreeMap, HashSet};

use metrics::{Counter, Gauge, Key, Label, Level, Metadata, Recorder};
use spinpark_core::Kind;

use super::families::Family;
use super::series::{self, Number, Series};
use crate::report::{SiteReport, Status};

static METADATA: Metadata<'static> = Metadata::new("spinpark", Level::INFO, None);

#[derive(Default)]
pub(crate) struct Facade {
    /// The address of the recorder that the handles came from. A recorder may be installed after
    /// the tuner starts, and handles from before that do nothing.
    recorder: usize,
    described: HashSet<(&'static str, &'static str)>,
    /// Each site's handles, in the order of its series.
    sites: BTreeMap<Kind, BTreeMap<String, Vec<Handle>>>,
}

enum Handle {
    Counter(Counter),
    Gauge(Gauge),
}

impl Handle {
    fn set(&self, value: Number) {
        match (self, value) {
            (Handle::Counter(counter), Number::Count(count)) => counter.absolute(count),
            (Handle::Gauge(gauge), Number::Real(real)) => gauge.set(real),
            _ => unreachable!("a series keeps its type"),
        }
    }
}

impl Facade {
    pub fn publish(&mut self, status: &Status, sites: &[SiteReport]) {
        metrics::with_recorder(|recorder| {
            let address = std::ptr::from_ref(recorder).addr();
            if address != self.recorder {
                *self = Self::default();
                self.recorder = address;
            }
            series::of_process(status, &mut |family, series| {
                let handle = self.register(recorder, family, Vec::new(), series);
                handle.set(series.value);
            });
            for site in sites {
                self.publish_site(recorder, site);
            }
        });
    }

    fn publish_site(&mut self, recorder: &dyn Recorder, site: &SiteReport) {
        let known = self.sites.get(&site.kind);
        let Some(handles) = known.and_then(|known| known.get(&site.label)) else {
            self.register_site(recorder, site);
            return self.publish_site(recorder, site);
        };
        let mut handles = handles.iter();
        for (_, of_site) in series::OF_EACH_SITE {
            of_site(site, &mut |series| {
                if let Some(handle) = handles.next() {
                    handle.set(series.value);
                }
            });
        }
    }

    fn register_site(&mut self, recorder: &dyn Recorder, site: &SiteReport) {
        let label: std::sync::Arc<str> = site.label.as_str().into();
        let labels = [
            Label::new("site", label),
            Label::new("kind", site.kind.name()),
        ];
        let mut handles = Vec::new();
        for (family, of_site) in series::OF_EACH_SITE {
            of_site(site, &mut |series| {
                handles.push(self.register(recorder, family, labels.to_vec(), series));
            });
        }
        let of_kind = self.sites.entry(site.kind).or_default();
        of_kind.insert(site.label.clone(), handles);
    }

    fn register(
        &mut self,
        recorder: &dyn Recorder,
        family: Family,
        mut labels: Vec<Label>,
        series: Series<'_>,
    ) -> Handle {
        labels.extend(series.label.map(|(key, it)| Label::new(key, it.to_owned())));
        let key = match series.suffix {
            "" => Key::from_parts(family.name, labels),
            suffix => Key::from_parts([family.name, suffix].concat(), labels),
        };
        if self.described.insert((family.name, series.suffix)) {
            let (name, help) = (key.name_shared(), family.help.into());
            match series.value {
                Number::Count(_) => recorder.describe_counter(name, None, help),
                Number::Real(_) => recorder.describe_gauge(name, None, help),
            }
        }
        match series.value {
            Number::Count(_) => Handle::Counter(recorder.register_counter(&key, &METADATA)),
            Number::Real(_) => Handle::Gauge(recorder.register_gauge(&key, &METADATA)),
        }
    }
}
