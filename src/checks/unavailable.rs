//! Tools that answer with an error without being reached, because they are switched off or do not exist.

use foldhash::HashMap;

use super::catalog::Catalog;
use crate::trail::{Hints, ToolName, Trail};

/// For each tool that was called, whether a spec has it switched off or its connector does not list it.
pub fn unavailable_tools(trail: &Trail, catalog: &Catalog<'_>) -> Vec<bool> {
    let mut mounts = HashMap::<_, Vec<_>>::default();
    for mount in trail.setups.iter().flat_map(|setup| &setup.connectors) {
        mounts.entry(mount.name.as_str()).or_default().push(mount);
    }
    let listed = trail.listed_servers();
    let is_unavailable = |tool: &ToolName| {
        let (server, hints) = (tool.server.as_deref().unwrap_or_default(), catalog.hints(tool));
        let switched_off = |hints: &Hints| {
            mounts
                .get(server)
                .into_iter()
                .flatten()
                .rev()
                .take(MOUNT_VERSIONS)
                .any(|mount| !mount.offers(&tool.name, *hints))
        };
        if hints.is_empty() {
            listed.contains(server) || switched_off(&Hints::default())
        } else {
            hints.iter().any(switched_off)
        }
    };
    trail.tools.iter().map(is_unavailable).collect()
}

/// The latest versions of a connector's mount that are looked at, which keeps the work linear.
const MOUNT_VERSIONS: usize = 64;
