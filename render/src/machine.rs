//! Reads a machine's own layers into the configs that are merged over its pool's.

use std::sync::Arc;

use kindling_schemas::butane::{LocalFiles, read_template_output};
use kindling_schemas::resolve::SettingsLayer;
use kindling_schemas::template::Expander;
use kindling_schemas::world::{MachineInputs, Source};
use kindling_schemas::{Diagnostic, limits};
use serde_json::Value;

use crate::budget::Budget;
use crate::host::{self, Part};
use crate::media;
use crate::origin::Provenance;
use crate::pool::{self, PoolLayer};
use crate::rendered::{Overlays, Rendered};
use crate::rules::Target;
use crate::source::{self, Secrets};
use crate::{butane, butane_keys, files, layering};

pub(crate) fn render(inputs: &MachineInputs, pool: Option<Arc<PoolLayer>>) -> Rendered {
    let mut overlays = Overlays {
        problems: [&inputs.problems[..], inputs.resolved().template_problems()].concat(),
        secrets: Secrets::among(inputs.all_sources()),
        ..Overlays::default()
    };
    let mut target = Target::DEFAULT;
    if let Some(allowance) = inputs.source_allowance() {
        let pools_discard = pool
            .as_ref()
            .and_then(|pool| Some(layering::discards_others(&pool.rest)?.of(&pool.object)));
        let mut reader = Reader {
            overlays: &mut overlays,
            budget: Budget::new(allowance),
            expander: inputs.resolved().source_expander(),
            has_os: inputs.resolved().host().os.is_some(),
            discards: Vec::from_iter(pools_discard),
        };
        reader.read(inputs);
        target = Target::of(inputs.resolved().host());
        let discards = reader.discards;
        if overlays.configs.len() + usize::from(pool.is_some()) > 1 {
            overlays.problems.extend(discards);
        }
    }
    Rendered::merge(inputs.config.object_ref(), pool, overlays, target)
}

struct Reader<'a> {
    overlays: &'a mut Overlays,
    budget: Budget,
    expander: Option<Expander>,
    has_os: bool,
    /// The errors that hold only if there is more than one config to merge.
    discards: Vec<Diagnostic>,
}

impl Reader<'_> {
    /// Reads each layer in the order of merging: its settings, its files, its sources, its `butane` and its `ignition`.
    fn read(&mut self, inputs: &MachineInputs) {
        let (machine, problems) = (inputs.resolved(), &mut self.overlays.problems);
        let mut parts = host::render(machine, inputs.identity(), problems);
        parts.extend(host::report::render(inputs, problems));
        problems.extend(host::netboot::check_machine(inputs));
        // These would repeat an error in the network.
        if !problems.iter().any(Diagnostic::is_error) {
            problems.extend(media::flatcar_errors(inputs));
        }
        parts.extend(host::join::render(inputs, problems));
        problems.extend(pool::unexpected_addresses(
            machine.host(),
            &inputs.expected_addresses,
        ));
        let items = machine.files();
        for (index, layer) in machine.layers().iter().enumerate() {
            for part in parts.extract_if(.., |part| part.origin.layer == index) {
                self.add_part(part);
            }
            let own = items.iter().filter(|item| item.origin.layer == index);
            files::add(own, inputs, self.overlays);
            for source in inputs.sources.iter().filter(|source| source.layer == index) {
                self.add_source(source, layer);
            }
            self.add_butane(layer, &inputs.local_files(index));
            self.add_ignition(layer);
            limits::truncate(&mut self.overlays.problems);
        }
        let configs = self.overlays.configs.iter().map(|(config, _)| config);
        match host::keep_provider_network(machine.host(), configs) {
            Ok(part) => part.into_iter().for_each(|part| self.add_part(part)),
            Err(problem) => self.overlays.problems.push(problem),
        }
    }

    fn add_part(
        &mut self,
        Part {
            origin,
            config,
            provenance,
        }: Part,
    ) {
        self.overlays
            .origins
            .record(&config, &origin.object, &origin.field(), provenance);
        self.overlays.configs.push((config, provenance));
    }

    fn add_source(&mut self, source: &Source, layer: &SettingsLayer) {
        let is_templated = layer.is_templated() && !source.is_secret();
        let expander = self.expander.as_mut().filter(|_| is_templated);
        // Without an expander, the machine has an error already.
        if self.budget.exceeded().is_some() || is_templated && expander.is_none() {
            return;
        }
        let Overlays {
            configs,
            origins,
            problems,
            ..
        } = self.overlays;
        let warn = |document: &Value| {
            let stray = layer.stray_template_in(document);
            let os = butane::without_os(document).filter(|_| !self.has_os);
            Vec::from_iter(stray.filter(|_| !source.is_secret()).into_iter().chain(os))
        };
        for document in source::read(source, expander, warn, &mut self.budget, problems) {
            document.record(source, origins);
            let config = document.config;
            self.discards.extend(
                layering::discards_others(&config).map(|error| source::place(error, source)),
            );
            configs.push((config, Provenance::Translated));
        }
    }

    fn add_butane(&mut self, layer: &SettingsLayer, files: &dyn LocalFiles) {
        let json = layer.settings().butane.as_ref();
        let Some(json) = json.filter(|json| !json.is_empty() && self.budget.exceeded().is_none())
        else {
            return;
        };
        let (origin, mut found) = (layer.origin.at("butane"), Vec::new());
        let mut value = json.to_value();
        if layer.is_templated() {
            read_template_output(&mut value);
        }
        let read = butane::read(&value, files, &mut self.budget, &mut found);
        found.extend(butane::without_os(&value).filter(|_| !self.has_os));
        found.extend(self.budget.exceeded());
        let found = found.into_iter().map(|problem| origin.place(problem));
        self.overlays.problems.extend(found);
        let Some((config, translation)) = read else {
            return;
        };
        let origins = &mut self.overlays.origins;
        origins.record_butane(&config, &origin.object, &origin.field(), &translation);
        self.discards
            .extend(layering::discards_others(&config).map(|error| origin.place(error)));
        self.overlays.configs.push((config, Provenance::Translated));
    }

    fn add_ignition(&mut self, layer: &SettingsLayer) {
        let json = layer.settings().ignition.as_ref();
        let Some(json) = json.filter(|json| !json.is_empty() && self.budget.exceeded().is_none())
        else {
            return;
        };
        let Overlays {
            configs,
            origins,
            problems,
            ..
        } = self.overlays;
        let origin = layer.origin.at("ignition");
        let earlier = problems.len();
        if let Some(config) = layering::read(
            &json.to_value(),
            &origin.object,
            origin.field().as_str(),
            &mut self.budget.gzip,
            origins,
            problems,
        ) {
            self.discards
                .extend(layering::discards_others(&config).map(|error| origin.place(error)));
            configs.push((config, Provenance::Literal));
        }
        butane_keys::refuse(&mut problems[earlier..]);
    }
}
