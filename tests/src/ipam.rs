//! Replays the steps of an IPAM provider of Cluster API, as its in-cluster provider takes them.

use std::net::IpAddr;

use serde_json::{Value, json};

use crate::kind::Kind;
use crate::manifests::object;
use crate::{Api, eventually_eq};

const GROUP: &str = "ipam.cluster.x-k8s.io";
const FINALIZER: &str = "ipam.cluster.x-k8s.io/ReleaseAddress";

/// Returns an item of `network.addressesFromPools`. The pool `six` has IPv6 addresses, and any other IPv4.
pub fn from_pool(interface: &str, pool: &str) -> Value {
    json!({"interface": interface, "poolRef": {"apiGroup": GROUP, "kind": "InClusterIPPool", "name": pool}})
}

/// The provider of one namespace. It acts only when it is told to.
pub struct Ipam<'a> {
    pub api: &'a Api,
    pub namespace: &'a str,
    pub api_version: &'static str,
    /// How many addresses each pool has.
    pub size: usize,
}

impl<'a> Ipam<'a> {
    pub fn new(api: &'a Api, namespace: &'a str) -> Self {
        Self {
            api,
            namespace,
            api_version: "ipam.cluster.x-k8s.io/v1beta2",
            size: 100,
        }
    }

    /// Returns the kinds of a claim and of an address.
    pub fn kinds(&self) -> [Kind<'static>; 2] {
        ["IPAddressClaim", "IPAddress"].map(|kind| Kind(self.api_version, kind))
    }

    pub fn claims(&self) -> Vec<Value> {
        self.api.list(self.kinds()[0], self.namespace)
    }

    pub fn addresses(&self) -> Vec<Value> {
        self.api.list(self.kinds()[1], self.namespace)
    }

    /// Works until there are this many claims, and each has an address or says that its pool is exhausted.
    #[track_caller]
    pub fn serve(&self, claims: usize) {
        eventually_eq("the number of claims", claims, || {
            let all = self.claims();
            all.iter().for_each(|claim| self.reconcile(claim));
            all.len()
        });
    }

    fn reconcile(&self, claim: &Value) {
        let ([claims, addresses], meta) = (self.kinds(), &claim["metadata"]);
        let (api, namespace, name) = (self.api, self.namespace, meta["name"].as_str().unwrap());
        let has_address = api.get(addresses, namespace, name).is_some();
        let set_finalizers = |list: Value| {
            api.patch(
                claims,
                namespace,
                name,
                &json!({"metadata": {"finalizers": list}}),
            );
        };
        if meta.get("deletionTimestamp").is_some() {
            if has_address {
                api.delete(addresses, namespace, name);
            }
            return set_finalizers(Value::Null);
        }
        if claim["status"].get("addressRef").is_some() {
            return;
        }
        set_finalizers(json!([FINALIZER]));
        let status = if has_address || self.allocate(claim).is_some() {
            json!({"addressRef": {"name": name}, "conditions": null})
        } else {
            json!({"conditions": [{
                "type": "Ready", "status": "False", "reason": "PoolExhausted", "message": "no address available",
                "lastTransitionTime": meta["creationTimestamp"],
            }]})
        };
        api.patch_status(claims, namespace, name, &status);
    }

    /// Makes an IPAddress with the pool's lowest free address, if it has one.
    fn allocate(&self, claim: &Value) -> Option<Value> {
        let (meta, pool) = (&claim["metadata"], &claim["spec"]["poolRef"]);
        let (subnet, prefix) = match pool["name"].as_str() {
            Some("six") => ("2001:db8::", 64),
            _ => ("192.0.2.", 24),
        };
        let host = |number: usize| json!(format!("{subnet}{number}").parse::<IpAddr>().unwrap());
        let taken = self.addresses();
        let mut free = (100..100 + self.size).map(host);
        let free = free.find(|ip| taken.iter().all(|it| it["spec"]["address"] != *ip))?;
        let spec = json!({
            "claimRef": {"name": meta["name"]}, "poolRef": pool, "address": free, "prefix": prefix, "gateway": host(1),
        });
        let mut address = object(
            self.kinds()[1],
            meta["name"].as_str()?,
            json!({"spec": spec}),
        );
        address["metadata"]["ownerReferences"] = json!([{
            "apiVersion": self.api_version, "kind": "IPAddressClaim", "name": meta["name"], "uid": meta["uid"],
            "controller": true,
        }]);
        Some(self.api.apply(self.namespace, &address))
    }
}
