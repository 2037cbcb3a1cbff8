//! A NIC's own settings: its speed, its virtual functions, and those of ethtool.

use crate::host::network::checker::Checker;

pub(super) fn check(entry: &mut Checker<'_>) {
    check_speed(entry);
    check_virtual_functions(entry);
    check_ethtool(entry);
}

fn check_speed(entry: &mut Checker<'_>) {
    let (speed, duplex) = ("/ethernet/speed", "/ethernet/duplex");
    let has_speed = entry.is_positive(speed);
    let has_duplex = entry.has(duplex);
    let hint = match entry.flag("/ethernet/auto-negotiation") {
        // With negotiation on, these are what `nmstatectl show` reports.
        Some(true) => return,
        Some(false) if has_speed != has_duplex => "give both speed and duplex",
        None if has_speed || has_duplex => "give speed, duplex and \"auto-negotiation: false\"",
        _ => return,
    };
    let at = if has_speed { speed } else { duplex };
    entry.warn(at, "this has no effect by itself", hint);
}

fn check_virtual_functions(entry: &mut Checker<'_>) {
    let total = entry.number("/ethernet/sr-iov/total-vfs").unwrap_or(0);
    for vf in entry.items("/ethernet/sr-iov/vfs") {
        let [id, min, max] = ["id", "min-tx-rate", "max-tx-rate"].map(|key| format!("{vf}/{key}"));
        if entry.number(&id).is_some_and(|id| id >= total) {
            let message = format!("ids count from 0, and total-vfs is {total}");
            entry.refuse(&id, message, "raise total-vfs, or lower the id");
        }
        let rates = entry.number(&min).zip(entry.number(&max));
        if rates.is_some_and(|(_, max)| max == 0) {
            // This stands for no limit, but NetworkManager would compare it with the least rate.
            entry.remove(&max);
        } else if rates.is_some_and(|(min, max)| min > max) {
            entry.refuse(&min, "this is above max-tx-rate", "lower it");
        }
    }
}

fn check_ethtool(entry: &mut Checker<'_>) {
    for at in ["/ethtool/pause/rx", "/ethtool/pause/tx"] {
        if entry.has(at) && !entry.has("/ethtool/pause/autoneg") {
            entry.warn(
                at,
                "this has no effect by itself",
                "set autoneg to false beside it",
            );
        }
    }
    for key in ["tx-usecs-high", "tx-usecs-irq", "tx-usecs-low"] {
        let at = format!("/ethtool/coalesce/{key}");
        if entry.is_positive(&at) {
            entry.warn(
                &at,
                "this has no effect, since NMState does not write it",
                "remove it, or use network.keyfiles",
            );
        }
    }
}
