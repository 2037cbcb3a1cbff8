//! A config on its way to Ignition, in which each value knows the key that gave it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::keys::snake_case;
use crate::field_path::child;
use crate::{Diagnostic, Reason};

/// A value. Its methods take paths of Ignition's keys, joined by dots, where the empty path is the value itself.
#[derive(Clone)]
pub(super) struct Node {
    /// The field of the Butane config that holds the value, or the sugar that generated it.
    pub(super) origin: Arc<str>,
    pub(super) is_generated: bool,
    pub(super) data: Data,
}

#[derive(Clone)]
pub(super) enum Data {
    Scalar(Value),
    /// What `inline` holds. None is left once the sugar is replaced.
    Bytes(Vec<u8>),
    List(Vec<Node>),
    Object(BTreeMap<String, Node>),
}

impl Node {
    /// Makes a value that this sugar stands for.
    pub(super) fn generate(&self, value: impl Into<Value>) -> Self {
        let data = match value.into() {
            Value::Array(items) => {
                Data::List(items.into_iter().map(|item| self.generate(item)).collect())
            }
            Value::Object(map) => {
                let fields = map.into_iter().map(|(key, it)| (key, self.generate(it)));
                Data::Object(fields.collect())
            }
            scalar => Data::Scalar(scalar),
        };
        Self {
            origin: self.origin.clone(),
            is_generated: true,
            data,
        }
    }

    pub(super) fn empty_object(&self) -> Self {
        self.generate(serde_json::Map::new())
    }

    pub(super) fn get(&self, path: &str) -> Option<&Self> {
        keys(path).try_fold(self, |node, key| match &node.data {
            Data::Object(fields) => fields.get(key),
            _ => None,
        })
    }

    pub(super) fn get_mut(&mut self, path: &str) -> Option<&mut Self> {
        keys(path).try_fold(self, |node, key| match &mut node.data {
            Data::Object(fields) => fields.get_mut(key),
            _ => None,
        })
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.get(path).is_some()
    }

    fn scalar(&self, path: &str) -> &Value {
        match self.get(path).map(|node| &node.data) {
            Some(Data::Scalar(value)) => value,
            _ => &Value::Null,
        }
    }

    /// Returns the text, which is empty if it is absent.
    pub(super) fn text(&self, path: &str) -> &str {
        self.scalar(path).as_str().unwrap_or_default()
    }

    /// Returns the number, which is zero if it is absent.
    pub(super) fn int(&self, path: &str) -> i64 {
        self.scalar(path).as_i64().unwrap_or(0)
    }

    pub(super) fn is_true(&self, path: &str) -> bool {
        self.scalar(path) == true
    }

    pub(super) fn items(&self, path: &str) -> &[Self] {
        match self.get(path).map(|node| &node.data) {
            Some(Data::List(items)) => items,
            _ => &[],
        }
    }

    pub(super) fn items_mut(&mut self, path: &str) -> &mut [Self] {
        match self.get_mut(path).map(|node| &mut node.data) {
            Some(Data::List(items)) => items,
            _ => &mut [],
        }
    }

    /// Removes a value, and the objects that this leaves empty.
    pub(super) fn take(&mut self, path: &str) -> Option<Self> {
        let Data::Object(fields) = &mut self.data else {
            return None;
        };
        let Some((key, rest)) = path.split_once('.') else {
            return fields.remove(path);
        };
        let inner = fields.get_mut(key)?;
        let taken = inner.take(rest);
        if inner.is_empty() {
            fields.remove(key);
        }
        taken
    }

    /// Sets a value, and makes the objects that lead to it.
    pub(super) fn set(&mut self, path: &str, value: Self) {
        let Data::Object(fields) = &mut self.data else {
            return;
        };
        match path.split_once('.') {
            Some((key, rest)) => {
                let inner = fields
                    .entry(key.into())
                    .or_insert_with(|| value.empty_object());
                inner.set(rest, value);
            }
            None => _ = fields.insert(path.into(), value),
        }
    }

    /// Sets a value to one of another object, if that has it.
    pub(super) fn copy(&mut self, path: &str, value: Option<&Self>) {
        if let Some(value) = value {
            self.set(path, value.clone());
        }
    }

    /// Adds an item to a list, and makes the list if there is none.
    pub(super) fn push(&mut self, path: &str, item: Self) {
        if !self.has(path) {
            self.set(path, item.generate(Value::Array(Vec::new())));
        }
        if let Some(Data::List(items)) = self.get_mut(path).map(|node| &mut node.data) {
            items.push(item);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        match &self.data {
            Data::List(items) => items.is_empty(),
            Data::Object(fields) => fields.is_empty(),
            _ => false,
        }
    }

    pub(super) fn to_value(&self) -> Value {
        match &self.data {
            Data::Scalar(value) => value.clone(),
            Data::Bytes(_) => Value::Null,
            Data::List(items) => items.iter().map(Self::to_value).collect(),
            Data::Object(fields) => fields
                .iter()
                .map(|(key, it)| (key, it.to_value()))
                .collect(),
        }
    }

    /// Returns the field of the Butane config that gave a path such as `files[0].mode`, or where it would be given.
    pub(super) fn origin_of(&self, path: &str) -> String {
        let path = path.strip_prefix('.').unwrap_or(path);
        match self.step(path) {
            Some((inner, rest)) => inner.origin_of(rest),
            None if self.is_generated => self.origin.to_string(),
            None => child(&self.origin, &snake_case(path)),
        }
    }

    /// Follows the path's first segment, and returns the rest of the path.
    fn step<'p>(&self, path: &'p str) -> Option<(&Self, &'p str)> {
        match &self.data {
            Data::List(items) => {
                let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
                Some((items.get(index.parse::<usize>().ok()?)?, rest))
            }
            Data::Object(fields) => {
                let (key, rest) = path.split_at(path.find(['.', '[']).unwrap_or(path.len()));
                Some((fields.get(key)?, rest))
            }
            _ => None,
        }
    }

    pub(super) fn error(
        &self,
        reason: Reason,
        path: &str,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Diagnostic {
        Diagnostic::error(reason, self.origin_of(path), message, hint)
    }

    pub(super) fn warning(
        &self,
        reason: Reason,
        path: &str,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Diagnostic {
        Diagnostic::warning(reason, self.origin_of(path), message, hint)
    }

    /// Returns an error if this text would add a line to the file that it is written into.
    pub(super) fn check_one_line(&self, path: &str) -> Option<Diagnostic> {
        let message = "has a line break, which would add a line to the generated file";
        let has_break = self.text(path).contains(['\n', '\r']);
        has_break.then(|| self.error(Reason::InvalidValue, path, message, "remove it"))
    }
}

fn keys(path: &str) -> impl Iterator<Item = &str> {
    path.split('.').filter(|key| !key.is_empty())
}
