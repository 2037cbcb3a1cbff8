//! Runs templates within a machine's limits.

use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value};

use super::guard::{self, OPERAND};
use super::misses::{Miss, Misses};
use super::strings::for_each_template;
use super::variables::Variables;
use crate::{Diagnostic, FieldPath, Key, Reason};

/// The fuel for a machine's templates outside `hostname` and `network`. One unit pays for a token, a step, or
/// [`BYTES_PER_FUEL`] that are read or made.
pub(crate) const FUEL: u64 = 128 << 10;
/// The fuel for those of `hostname` and `network`. It is less, because the duplicate check expands them for every
/// machine that a profile selects, while it holds the cache's lock.
pub(crate) const NETWORK_FUEL: u64 = 16 << 10;
/// One string gets at most this part of the fuel, which keeps small the text that a step may go through.
const SHARES: u64 = 8;
/// minijinja's rate.
const BYTES_PER_FUEL: usize = 64;
const MAX_RANGE: usize = 1024;

/// The filters that put lists in lists, or whose cost fuel does not cover, and those that are about HTML.
const REMOVED_FILTERS: [&str; 13] = [
    "attr", "batch", "chain", "e", "escape", "groupby", "map", "pprint", "reverse", "safe",
    "slice", "sum", "zip",
];
const KEEP_TEXT: &str = "correct it, or keep the text as it is with {% raw %} and {% endraw %}";

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build();
    environment.set_syntax(syntax.unwrap_or_default());
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_formatter(|output, _, value| {
        let written = match value.kind() {
            // Jinja would write `True`, which is not what the user wrote, and which few programs read.
            ValueKind::Bool => write!(output, "{}", value.is_true()),
            _ => write!(output, "{}", operand(value.clone())?),
        };
        Ok(written?)
    });
    for name in REMOVED_FILTERS {
        environment.remove_filter(name);
    }
    for name in ["debug", "dict", "namespace"] {
        environment.remove_global(name);
    }
    environment.add_filter(OPERAND, operand);
    // With a list of characters, the built-in one takes quadratic time.
    environment.add_filter("trim", |text: &str| text.trim().to_owned());
    environment.add_function("range", range);
    environment
});

fn operand(value: Value) -> Result<Value, Error> {
    if value.as_object().is_some() {
        let detail = "a list or a map is used as text or as a number";
        return Err(Error::new(ErrorKind::InvalidOperation, detail));
    }
    Ok(value)
}

/// Makes the whole list at once, so that it is paid for.
fn range(first: i32, end: Option<i32>, step: Option<i32>) -> Result<Value, Error> {
    let wide = |number: i32| number as isize;
    let numbers = minijinja::functions::range(wide(first), end.map(wide), step.map(wide))?;
    if numbers.len().is_none_or(|length| length > MAX_RANGE) {
        let detail = format!("a range has more than {MAX_RANGE} numbers");
        return Err(Error::new(ErrorKind::InvalidOperation, detail));
    }
    Ok(numbers.try_iter()?.collect())
}

/// Expands the templates of one machine. They share its fuel.
#[derive(Clone)]
pub struct Expander {
    machine: Key,
    environment: Environment<'static>,
    context: Value,
    misses: Arc<Misses>,
    fuel: Fuel,
    /// How many templates have failed while they ran.
    failures: u64,
}

#[derive(Clone)]
struct Fuel {
    left: u64,
    each: u64,
}

impl Expander {
    pub(crate) fn new(machine: Key, variables: &Variables<'_>, fuel: u64) -> Self {
        let misses = Arc::new(Misses::default());
        let mut environment = ENVIRONMENT.clone();
        misses.watch(&mut environment);
        Self {
            machine,
            environment,
            context: variables.context(&misses),
            misses,
            fuel: Fuel::new(fuel),
            failures: 0,
        }
    }

    /// Replaces each template among a document's strings with its output, and returns the errors. Their fields are
    /// relative to the document, which must not be used if there is any.
    pub fn expand(&mut self, document: &mut serde_json::Value) -> Vec<Diagnostic> {
        let mut problems = Vec::new();
        let root = FieldPath::default();
        let mut is_cut_short = false;
        for_each_template(document, &root, &mut problems, &mut |text, _| {
            // Each failure counts as a whole share, so further ones would be blamed on the fuel.
            if self.failures < SHARES / 2 {
                *text = self.expand_text(text)?;
            } else {
                is_cut_short = true;
            }
            Ok(())
        });
        if is_cut_short {
            let message = "the other templates were not expanded, after so many have failed";
            let error = Diagnostic::error(Reason::InvalidTemplate, "", message, "fix those first");
            problems.push(error);
        }
        problems
            .into_iter()
            .map(|problem| self.for_machine(problem))
            .collect()
    }

    /// Returns how many times a label of a stand-in has been made up.
    pub(crate) fn guesses(&self) -> usize {
        self.misses.guesses.load(Ordering::Relaxed)
    }

    /// Says in a problem's message which machine it is about, since its object may be a profile of many.
    pub(crate) fn for_machine(&self, mut problem: Diagnostic) -> Diagnostic {
        problem.message += &format!(", for machine {}", self.machine);
        problem
    }

    fn expand_text(&mut self, text: &str) -> Result<String, Diagnostic> {
        let source = self.fuel.admit(text)?;
        let allowed = self.fuel.left.min(self.fuel.each);
        self.environment.set_fuel(Some(allowed));
        let environment: &Environment<'_> = &self.environment;
        let outcome = environment
            .template_from_str(&source)
            .and_then(|it| it.render_captured(self.context.clone()));
        // minijinja does not tell how much fuel a failed template has used.
        let levels = outcome
            .as_ref()
            .ok()
            .and_then(|done| done.state().fuel_levels());
        self.fuel.left -= levels.map_or(allowed, |(used, _)| used.min(allowed));
        self.failures += u64::from(outcome.is_err());
        match (outcome, self.misses.take()) {
            (Ok(_), Some(miss)) if miss.is_read => Err(undefined(&miss, text, None)),
            (Ok(done), _) => Ok(done.into_output()),
            (Err(error), _) if error.kind() == ErrorKind::OutOfFuel => Err(self.fuel.exhausted()),
            // An operator or a filter that is given an undefined value reports it as one of the wrong type.
            (Err(error), Some(miss))
                if matches!(
                    error.kind(),
                    ErrorKind::UndefinedError | ErrorKind::InvalidOperation
                ) =>
            {
                Err(undefined(&miss, text, error.line()))
            }
            (Err(error), _) => Err(invalid(&error, text)),
        }
    }
}

fn undefined(miss: &Miss, text: &str, line: Option<usize>) -> Diagnostic {
    let message = in_line(text, line, format!("{} is undefined", miss.path()));
    Diagnostic::error(Reason::UndefinedName, "", message, miss.hint())
}

impl Fuel {
    fn new(total: u64) -> Self {
        Self {
            left: total,
            each: total / SHARES,
        }
    }

    /// Pays for compiling a template, and returns the text to compile.
    fn admit(&mut self, text: &str) -> Result<String, Diagnostic> {
        self.pay(text.len() / BYTES_PER_FUEL)?;
        let guarded = guard::guard(text).map_err(|refusal| {
            let message = in_line(text, Some(refusal.line), refusal.message);
            Diagnostic::error(Reason::InvalidTemplate, "", message, KEEP_TEXT)
        })?;
        self.pay(guarded.tokens)?;
        Ok(guarded.source)
    }

    fn pay(&mut self, cost: usize) -> Result<(), Diagnostic> {
        let cost = cost as u64;
        if cost > self.left.min(self.each) {
            return Err(self.exhausted());
        }
        self.left -= cost;
        Ok(())
    }

    fn exhausted(&self) -> Diagnostic {
        let message = format!(
            "the template passes the limit of {} steps or {} KiB for one string here, or of {SHARES} times that for a machine",
            self.each,
            self.each * BYTES_PER_FUEL as u64 / 1024
        );
        let hint =
            "shorten its loops and its text, or move large text to an object that is not templated";
        Diagnostic::error(Reason::LimitExceeded, "", message, hint)
    }
}

/// Returns the errors that a document's templates have whatever the machine. Their fields are relative to it.
pub(crate) fn check_syntax(document: &serde_json::Value) -> Vec<Diagnostic> {
    let (mut problems, mut fuel) = (Vec::new(), Fuel::new(FUEL));
    for_each_template(
        &mut document.clone(),
        &FieldPath::default(),
        &mut problems,
        &mut |text, _| {
            let source = fuel.admit(text)?;
            let environment: &Environment<'_> = &ENVIRONMENT;
            let compiled = environment.template_from_str(&source).map(drop);
            compiled.map_err(|error| invalid(&error, text))
        },
    );
    problems
}

fn invalid(error: &Error, text: &str) -> Diagnostic {
    let what = match error.detail() {
        Some(detail) => format!("{}: {detail:.200}", error.kind()),
        None => error.kind().to_string(),
    };
    let message = in_line(text, error.line(), what);
    let hint = match error.kind() {
        ErrorKind::UnknownMethod => "use a filter, as in machine.name | split(\"-\")",
        _ => KEEP_TEXT,
    };
    Diagnostic::error(Reason::InvalidTemplate, "", message, hint)
}

/// Adds the line to a message about a template of several.
fn in_line(text: &str, line: Option<usize>, message: String) -> String {
    match line.filter(|_| text.trim_end().contains('\n')) {
        Some(line) => format!("{message}, in line {line} of the template"),
        None => message,
    }
}
