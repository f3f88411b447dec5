//! Composes the JSON front, and the webhook, with a policy.

use anyhow::{Result, ensure};
use wac_graph::types::Package;
use wac_graph::{CompositionGraph, EncodeOptions, NodeId, PackageId};

use crate::sandbox;

static FRONT: &[u8] = include_bytes!("../../assets/front.wasm");
static WEBHOOK: &[u8] = include_bytes!("../../assets/webhook.wasm");
static STDERR_LOG: &[u8] = include_bytes!("../../assets/stderr-log.wasm");

/// The components that hold one policy.
pub(crate) struct Composed {
    /// Exports `bayplan:gateway/json`.
    pub(crate) gateway: Vec<u8>,
    /// Exports `wasi:http/incoming-handler`.
    pub(crate) webhook: Vec<u8>,
}

/// `policy` is a component or a core module. As in the host, the built-in one supplies the interfaces that it lacks.
pub(crate) fn compose(policy: &[u8]) -> Result<Composed> {
    let identity = identity(&sandbox::digest(policy))?;
    let gateway = plug(FRONT, &[&sandbox::as_component(policy)?, &identity], Some(sandbox::BUILTIN))?;
    let webhook = plug(WEBHOOK, &[&plug(&gateway, &[STDERR_LOG], None)?], None)?;
    Ok(Composed { gateway, webhook })
}

/// Fills each import of `socket` from the first of `plugs` that exports it, or else from `fallback`.
fn plug(socket: &[u8], plugs: &[&[u8]], fallback: Option<&[u8]>) -> Result<Vec<u8>> {
    let mut graph = CompositionGraph::new();
    let socket = register(&mut graph, "socket", socket)?;
    let instance = graph.instantiate(socket);
    let world = &graph.types()[graph[socket].ty()];
    let mut open: Vec<String> = world.imports.keys().cloned().collect();
    let exports: Vec<String> = world.exports.keys().cloned().collect();

    for (index, plug) in plugs.iter().chain(&fallback).enumerate() {
        let plug = register(&mut graph, &format!("plug{index}"), plug)?;
        let offered = &graph.types()[graph[plug].ty()].exports;
        let filled: Vec<String> = open.extract_if(.., |import| offered.contains_key(import)).collect();
        ensure!(!filled.is_empty() || index >= plugs.len(), "the component exports none of {}", open.join(", "));
        if !filled.is_empty() {
            connect(&mut graph, plug, instance, &filled)?;
        }
    }
    for name in &exports {
        let export = graph.alias_instance_export(instance, name)?;
        graph.export(export, name)?;
    }
    Ok(graph.encode(EncodeOptions::default())?)
}

fn register(graph: &mut CompositionGraph, name: &str, component: &[u8]) -> Result<PackageId> {
    let package = Package::from_bytes(&format!("bayplan:{name}"), None, component, graph.types_mut())?;
    Ok(graph.register_package(package)?)
}

fn connect(graph: &mut CompositionGraph, plug: PackageId, socket: NodeId, interfaces: &[String]) -> Result<()> {
    let instance = graph.instantiate(plug);
    for name in interfaces {
        let export = graph.alias_instance_export(instance, name)?;
        graph.set_instantiation_argument(socket, name, export)?;
    }
    Ok(())
}

/// A component whose `bayplan:gateway/identity` returns `digest`.
fn identity(digest: &str) -> Result<Vec<u8>> {
    let length = digest.len();
    Ok(wat::parse_str(format!(
        r#"(component
            (core module $module
                (memory (export "memory") 1)
                (data (i32.const 8) "{digest}")
                (func (export "digest") (result i32)
                    (i32.store (i32.const 0) (i32.const 8))
                    (i32.store (i32.const 4) (i32.const {length}))
                    (i32.const 0)))
            (core instance $core (instantiate $module))
            (alias core export $core "memory" (core memory $memory))
            (func $digest (result string) (canon lift (core func $core "digest") (memory $memory)))
            (instance $identity (export "digest" (func $digest)))
            (export "bayplan:gateway/identity@1.0.0" (instance $identity)))"#
    ))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn socket() -> Vec<u8> {
        wat::parse_str(r#"(component (import "a:b/one" (instance)) (import "a:b/two" (instance)))"#).unwrap()
    }

    fn exporting(name: &str) -> Vec<u8> {
        wat::parse_str(format!(r#"(component (instance $empty) (export "a:b/{name}" (instance $empty)))"#)).unwrap()
    }

    fn imports(component: &[u8]) -> Vec<String> {
        let mut graph = CompositionGraph::new();
        let package = register(&mut graph, "composed", component).unwrap();
        graph.types()[graph[package].ty()].imports.keys().cloned().collect()
    }

    #[test]
    fn the_fallback_fills_what_the_policy_lacks() {
        let (one, two) = (exporting("one"), exporting("two"));
        assert_eq!(imports(&plug(&socket(), &[&one], None).unwrap()), ["a:b/two"]);
        assert!(imports(&plug(&socket(), &[&one], Some(&two)).unwrap()).is_empty());
    }

    #[test]
    fn a_component_that_fills_nothing_is_not_quietly_replaced_by_the_fallback() {
        let error = plug(&socket(), &[&exporting("other")], Some(&exporting("one"))).unwrap_err();
        assert_eq!(error.to_string(), "the component exports none of a:b/one, a:b/two");
    }
}
