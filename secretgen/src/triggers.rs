//! Which tasks a change to an object gives rise to.

use kindling_schemas::kinds::{BootConfig, Kind, Object, Secret};
use kindling_schemas::{Key, ObjectRef, World, join, names};

use crate::options::Options;
use crate::plan::Task;
use crate::providers;
use crate::user_data::adoption;

/// Returns every task that the world as it stands gives rise to.
pub(crate) fn all_tasks(world: &World, options: &Options) -> Vec<Task> {
    let mut tasks = vec![Task::Certificates, Task::Webhook];
    for object in world.objects() {
        tasks.extend(tasks_for(world, options, &object.object_ref()));
    }
    tasks
}

/// Returns the tasks for an object that has been made, changed or deleted.
pub(crate) fn tasks_for(world: &World, options: &Options, changed: &ObjectRef) -> Vec<Task> {
    let ObjectRef { kind, key } = changed;
    let mut tasks = Vec::from_iter(providers::tasks_for(world, changed));
    let profiles = world.profiles_naming(changed);
    tasks.extend(profiles.into_iter().map(Task::BootProfile));
    let holds_certificates = || {
        *key == options.serving_secret
            || *key == options.ca_key()
            || *key == options.bundle().object
    };
    match kind {
        Kind::Secret | Kind::ConfigMap if holds_certificates() => tasks.push(Task::Certificates),
        Kind::Secret if *key == options.webhook_secret() => tasks.push(Task::Webhook),
        Kind::WebhookConfig => tasks.push(Task::Webhook),
        Kind::Secret => {
            let secret = world.get::<Secret>(key);
            let secret = secret.as_deref();
            if secret.is_some_and(adoption::is_withdrawn) {
                tasks.push(Task::Release(key.clone()));
                return tasks;
            }
            tasks.extend(secret.and_then(join::boot_config_of).map(Task::Join));
            // A change to a Secret counts as one to its BootConfig.
            for config in boot_configs_of(world, key, secret) {
                tasks.extend(tasks_for(
                    world,
                    options,
                    &ObjectRef::new(Kind::BootConfig, config),
                ));
            }
        }
        Kind::BootConfig => tasks.push(Task::BootConfig(key.clone())),
        Kind::BootProfile => tasks.push(Task::BootProfile(key.clone())),
        _ => {}
    }
    tasks
}

/// Returns the BootConfigs whose Secret this is, or would be.
fn boot_configs_of(world: &World, secret: &Key, stored: Option<&Object<Secret>>) -> Vec<Key> {
    let Some(stem) = secret.name.strip_suffix(names::SECRET_SUFFIX) else {
        return Vec::new();
    };
    let mut configs = vec![secret.sibling(stem)];
    if names::may_be_shortened(&secret.name) {
        match stored.and_then(|stored| stored.meta.annotation(names::BOOT_CONFIG)) {
            Some(name) => configs.push(secret.sibling(name)),
            None => {
                let keys = world
                    .in_namespace::<BootConfig>(&secret.namespace)
                    .map(|config| config.meta.key.clone());
                configs.extend(keys.filter(|key| names::secret_name(&key.name) == *secret.name));
            }
        }
    }
    configs
}
