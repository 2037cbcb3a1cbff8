//! Reads a machine's own layers into the configs that are merged over its pool's.

use std::sync::Arc;

use kindling_schemas::ignition::Config;
use kindling_schemas::kinds::RawJson;
use kindling_schemas::local::LocalFiles;
use kindling_schemas::resolve::{ResolvedFile, SettingsLayer};
use kindling_schemas::template::{Expander, close_gaps};
use kindling_schemas::world::{MachineInputs, Source};
use kindling_schemas::{Diagnostic, FieldPath, ObjectRef, Reason, limits};
use serde_json::Value;

use crate::budget::Budget;
use crate::host::{self, Part};
use crate::media;
use crate::origin::Provenance;
use crate::pool::{self, PoolLayer};
use crate::rendered::{Overlays, Rendered};
use crate::rules::{Index, Target};
use crate::setting::Format;
use crate::shared::{SharedDocument, SharedPart, SharedParts, SharedUse};
use crate::source::{self, Secrets};
use crate::{butane, files, layering};

/// With `parts`, the result borrows what it can from those. It then has an error if the whole would have one, but its
/// problems are not fit to be shown.
pub(crate) fn render(
    inputs: &MachineInputs,
    pool: Option<Arc<PoolLayer>>,
    parts: Option<&SharedParts>,
) -> Rendered {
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
            parts,
            budget: Budget::new(allowance),
            expander: inputs.resolved().source_expander(),
            has_os: inputs.host().os.is_some(),
            discards: Vec::from_iter(pools_discard),
        };
        reader.read(inputs);
        target = Target::of(inputs.host());
        let discards = reader.discards;
        if overlays.configs.len() + usize::from(pool.is_some()) > 1 {
            overlays.problems.extend(discards);
        }
    }
    Rendered::merge(inputs.config.object_ref(), pool, overlays, target)
}

struct Reader<'a> {
    overlays: &'a mut Overlays,
    parts: Option<&'a SharedParts>,
    budget: Budget,
    expander: Option<Expander>,
    has_os: bool,
    /// The errors that hold only if there is more than one config to merge.
    discards: Vec<Diagnostic>,
}

impl Reader<'_> {
    /// Reads each layer in the order of merging: its settings, its files, its sources, its `butane` and its `ignition`.
    fn read(&mut self, inputs: &MachineInputs) {
        let machine = inputs.resolved();
        let problems = &mut self.overlays.problems;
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
            self.add_files(own.collect(), inputs);
            for source in inputs.sources.iter().filter(|source| source.layer == index) {
                self.add_source(source, layer);
            }
            let settings = layer.settings();
            let files = machine.local_files(index);
            let is_templated = layer.is_templated();
            self.add_setting(
                layer,
                &settings.butane,
                Format::Butane { is_templated },
                &files,
            );
            self.add_setting(layer, &settings.ignition, Format::Ignition, &files);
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

    fn add_files(&mut self, mut items: Vec<&ResolvedFile>, inputs: &MachineInputs) {
        let fixed = Vec::from_iter(items.iter().copied().filter(|it| files::is_fixed(it)));
        if let Some(part) = self.parts.and_then(|parts| parts.files(&fixed, inputs)) {
            let object = inputs.config.object_ref();
            self.add_shared(&part, &object, Provenance::PassedThrough, |_, _| None);
            items.retain(|item| !files::is_fixed(item));
        }
        let Overlays {
            configs,
            origins,
            problems,
            ..
        } = self.overlays;
        configs.extend(files::render(&items, inputs, origins, problems));
    }

    /// Adds each document of a shared part, and after it what `read_templated` makes of its templated part.
    fn add_shared(
        &mut self,
        part: &SharedPart,
        object: &ObjectRef,
        provenance: Provenance,
        mut read_templated: impl FnMut(&mut Self, &SharedDocument) -> Option<Config>,
    ) {
        self.budget.spend_as(&part.spent);
        for document in &part.documents {
            let templated = read_templated(self, document);
            let index = templated.as_ref().map(Index::of);
            if index.is_some_and(|it| !it.meetings(&document.entries.index).is_empty()) {
                // In one config these would be repeats, or Butane would join them, so it must be read whole.
                let message = "has an entry both with and without a template";
                self.overlays
                    .problems
                    .push(Diagnostic::error(Reason::Duplicate, "", message, ""));
            }
            self.overlays.shared.push(SharedUse {
                entries: document.entries.clone(),
                config: self.overlays.configs.len(),
                taken: Default::default(),
                preceding: Default::default(),
            });
            for config in [document.rest.clone()].into_iter().chain(templated) {
                self.discards.extend(layering::discards_others(&config));
                self.overlays
                    .origins
                    .record(&config, object, &FieldPath::default(), provenance);
                self.overlays.configs.push((config, provenance));
            }
        }
        self.overlays.problems.extend(self.budget.exceeded());
    }

    /// Expands and reads the templated part of a source's document.
    fn read_templated(&mut self, source: &Source, document: &SharedDocument) -> Option<Config> {
        let mut value = document.templated.clone()?;
        let problems = &mut self.overlays.problems;
        let errors = self.expander.as_mut()?.expand(&mut value);
        if !errors.is_empty() {
            problems.extend(errors);
            return None;
        }
        close_gaps(&mut value);
        // With the output of its templates, a config may pass a limit that neither of its parts does.
        let bytes = self.budget.text.spent().bytes + limits::Size::of(&value).bytes;
        if bytes > limits::MACHINE_SIZE.bytes {
            problems.push(limits::machine_too_large());
            return None;
        }
        let read = source::document(&mut value, source, true, &mut self.budget, problems);
        Some(read?.config)
    }

    fn add_source(&mut self, source: &Source, layer: &SettingsLayer) {
        let is_templated = layer.is_templated() && !source.is_secret();
        // Without an expander, the machine has an error already.
        if self.budget.exceeded().is_some() || is_templated && self.expander.is_none() {
            return;
        }
        if let Some(part) = self.parts.and_then(|it| it.source(source, is_templated)) {
            let read = |reader: &mut Self, it: &SharedDocument| reader.read_templated(source, it);
            return self.add_shared(&part, &source.object_ref(), Provenance::Translated, read);
        }
        let expander = self.expander.as_mut().filter(|_| is_templated);
        let warn = |document: &Value| {
            let stray = layer.stray_template_in(document);
            let os = butane::without_os(document).filter(|_| !self.has_os);
            Vec::from_iter(stray.filter(|_| !source.is_secret()).into_iter().chain(os))
        };
        let problems = &mut self.overlays.problems;
        for document in source::read(source, expander, warn, &mut self.budget, problems) {
            source::record(&document, source, &mut self.overlays.origins);
            self.add_config(document.config, |error| source::place(error, source));
        }
    }

    /// Adds a layer's `butane` or `ignition`.
    fn add_setting(
        &mut self,
        layer: &SettingsLayer,
        json: &Option<RawJson>,
        format: Format,
        files: &LocalFiles,
    ) {
        let is_wanted = |json: &&RawJson| !json.is_empty() && self.budget.exceeded().is_none();
        let Some(json) = json.as_ref().filter(is_wanted) else {
            return;
        };
        if let Some(part) = self.parts.and_then(|it| it.setting(json, format, files)) {
            let read = |reader: &mut Self, _: &SharedDocument| {
                let problems = &mut reader.overlays.problems;
                let mut value = json.templated_part()?;
                let document = format.read(&mut value, files, &mut reader.budget, problems)?;
                Some(document.config)
            };
            return self.add_shared(&part, &layer.origin.object, Provenance::Translated, read);
        }
        let mut value = json.to_value();
        let mut found = Vec::new();
        let read = format.read(&mut value, files, &mut self.budget, &mut found);
        let origin = match format {
            Format::Butane { .. } => {
                found.extend(butane::without_os(&value).filter(|_| !self.has_os));
                found.extend(self.budget.exceeded());
                layer.origin.at("butane")
            }
            Format::Ignition => layer.origin.at("ignition"),
        };
        let place = |problem| origin.place(problem);
        self.overlays.problems.extend(found.into_iter().map(place));
        if let Some(document) = read {
            self.overlays
                .origins
                .record_document(&document, &origin.object, &origin.field());
            self.add_config(document.config, place);
        }
    }

    /// Adds a config that the user wrote. `place` moves a problem of it to where that was.
    fn add_config(&mut self, config: Config, place: impl Fn(Diagnostic) -> Diagnostic) {
        self.discards
            .extend(layering::discards_others(&config).map(place));
        self.overlays.configs.push((config, Provenance::Translated));
    }
}
