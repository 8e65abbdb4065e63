//! Resolves a model's names into numbered values, and inlines its functions.

use opweave_kernels::registry::{Attribute, Subgraph};
use opweave_kernels::{Allowance, Result, Tensor, bail, ensure, error};
use rustc_hash::FxHashMap;

use super::external::ExternalData;
use super::opsets::{domain_name, opsets};
use super::{attribute, proto, tensor, types};
use crate::graph::{Graph, Limits, Module, Node, Operator, ValueId, ValueType};

pub(super) fn lower(
    model: &proto::Model,
    graph: &proto::Graph,
    opsets: &[(String, u32)],
    external: &mut ExternalData,
    allowance: Allowance,
    limits: Limits,
) -> Result<Module> {
    let functions = model.functions.iter().map(|function| {
        ((domain_name(&function.domain), &*function.name, &*function.overload), function)
    });
    let (module, nodes, graph_sizes) = Default::default();
    let mut lowerer = Lowerer {
        functions: functions.collect(),
        external,
        allowance,
        limits,
        module,
        nodes,
        graph_sizes,
    };
    let root = Scope { names: Names::default(), outer: None, opsets, arguments: &[], depth: 0 };
    lowerer.graph(graph, &root)?;
    Ok(lowerer.module)
}

/// A function's omitted input has a name, but no value.
type Names<'p> = FxHashMap<&'p str, Option<ValueId>>;

/// What the nodes of one graph or function body can refer to.
struct Scope<'a> {
    names: Names<'a>,
    outer: Option<&'a Scope<'a>>,
    opsets: &'a [(String, u32)],
    /// The attributes that the enclosing function was called with.
    arguments: &'a [(String, Attribute)],
    depth: usize,
}

impl<'a> Scope<'a> {
    /// The limit also ends a function that calls itself.
    fn inner(&'a self, limit: usize) -> Result<Self> {
        ensure!(
            self.depth < limit,
            InvalidModel,
            "graphs and functions are nested more than {limit} deep, which is the limit nesting"
        );
        Ok(Self { names: Names::default(), outer: Some(self), depth: self.depth + 1, ..*self })
    }

    fn define(&mut self, name: &'a str, value: Option<ValueId>) -> Result<()> {
        let is_new = name.is_empty() || self.names.insert(name, value).is_none();
        ensure!(is_new, InvalidModel, "duplicate definition: {name:?} is produced more than once");
        Ok(())
    }

    fn find(&self, name: &str) -> Result<Option<ValueId>> {
        let mut scopes = std::iter::successors(Some(self), |scope| scope.outer);
        match scopes.find_map(|scope| scope.names.get(name)) {
            Some(&value) => Ok(value),
            None if name.is_empty() => Ok(None),
            None => bail!(InvalidModel, "{name:?} is no input, initializer or output of a node"),
        }
    }

    fn operator(&self, node: &proto::Node) -> Result<Operator> {
        let domain = domain_name(&node.domain);
        let Some(&(_, opset)) = self.opsets.iter().find(|(imported, _)| imported == domain) else {
            let name = &node.op_type;
            bail!(
                InvalidModel,
                "the model uses {name:?} but imports no opset of its domain {domain:?}"
            )
        };
        Ok(Operator { domain: domain.to_owned(), name: node.op_type.clone(), opset })
    }
}

/// A subgraph's declarations are only hints, so a faulty one is no reason to refuse the model.
fn declared_type(info: &proto::ValueInfo) -> ValueType {
    types::value_type(info.value_type.as_ref()).unwrap_or(ValueType::Unknown)
}

struct Lowerer<'p> {
    /// By domain, name and overload.
    functions: FxHashMap<(&'p str, &'p str, &'p str), &'p proto::Function>,
    external: &'p mut ExternalData,
    allowance: Allowance,
    limits: Limits,
    module: Module,
    nodes: usize,
    /// The nodes within each graph, which count again wherever a function refers to it.
    graph_sizes: FxHashMap<usize, usize>,
}

impl Lowerer<'_> {
    fn graph(&mut self, source: &proto::Graph, outer: &Scope) -> Result<Subgraph> {
        let (id, nodes_before) = (self.module.graphs.len(), self.nodes);
        self.module.graphs.push(Graph::default());
        let mut scope = outer.inner(self.limits.nesting)?;
        for initializer in &source.initializer {
            let weight = tensor::weight(initializer, self.external)?;
            scope
                .names
                .insert(&initializer.name, Some(self.add_weight(&initializer.name, weight)?));
        }
        for sparse in &source.sparse_initializer {
            let weight = tensor::sparse_weight(sparse, self.external, &mut self.allowance)?;
            let name = sparse.values.as_ref().map_or("", |values| &values.name);
            scope.names.insert(name, Some(self.add_weight(name, weight)?));
        }

        let mut graph = Graph::default();
        for input in &source.input {
            let initialized = scope.names.get(&*input.name).copied().flatten();
            match initialized.filter(|&value| self.module.constant(value).is_some()) {
                Some(value) if id == 0 => graph.inputs.push(value),
                Some(_) => {}
                None => {
                    graph.inputs.push(self.module.add_value());
                    scope.define(&input.name, graph.inputs.last().copied())?;
                }
            }
        }
        self.body(&source.node, &mut scope, &mut graph.nodes)?;
        for output in &source.output {
            let value =
                scope.find(&output.name).map_err(|error| error.within("a graph's output"))?;
            graph
                .outputs
                .push(value.ok_or_else(|| error!(InvalidModel, "a graph's output is omitted"))?);
        }
        self.module.sort(&mut graph.nodes)?;
        graph.declared = source.output.iter().map(declared_type).collect();

        let (inputs, outputs) = (graph.inputs.len(), graph.outputs.len());
        let takes_vectors = [0, 1].map(|position| {
            let declared = source.input.get(position).map(declared_type);
            matches!(declared, Some(ValueType::Tensor { shape: Some(dims), .. }) if dims.len() == 1)
        });
        self.module.graphs[id] = graph;
        self.graph_sizes.insert(id, self.nodes - nodes_before);
        Ok(Subgraph { id, inputs, outputs, takes_vectors })
    }

    fn add_weight(&mut self, name: &str, weight: Tensor) -> Result<ValueId> {
        let checked = self.limits.check_tensor(weight.dtype(), weight.shape());
        checked.map_err(|error| error.within(format_args!("tensor {name:?}")))?;
        Ok(self.module.add_constant(weight))
    }

    /// A few small functions that call each other can unfold into any number of nodes.
    fn count_nodes(&mut self, count: usize) -> Result<()> {
        self.nodes = self.nodes.saturating_add(count);
        let limit = self.limits.nodes;
        ensure!(
            self.nodes <= limit,
            InvalidModel,
            "the model has more than {limit} nodes, which is the limit nodes"
        );
        Ok(())
    }

    /// Names are defined first, since exporters do not always sort their nodes.
    fn body<'a>(
        &mut self,
        sources: &'a [proto::Node],
        scope: &mut Scope<'a>,
        nodes: &mut Vec<Node>,
    ) -> Result<()> {
        self.count_nodes(sources.len())?;
        for name in sources.iter().flat_map(|source| &source.output) {
            scope.define(name, Some(self.module.add_value()))?;
        }
        sources.iter().try_for_each(|source| self.node(source, scope, nodes))
    }

    fn node(&mut self, source: &proto::Node, scope: &Scope, nodes: &mut Vec<Node>) -> Result<()> {
        let key = (domain_name(&source.domain), &*source.op_type, &*source.overload);
        let function = self.functions.get(&key).copied();
        let operator = match function {
            Some(_) => Operator { domain: key.0.to_owned(), name: key.1.to_owned(), opset: 1 },
            None => scope.operator(source)?,
        };
        let name = [&source.name].into_iter().chain(&source.output).find(|name| !name.is_empty());
        let mut node = Node::new(name.map_or("", |name| name), operator);
        let mut connect = |node: &mut Node| {
            node.inputs =
                source.input.iter().map(|name| scope.find(name)).collect::<Result<_>>()?;
            node.outputs =
                source.output.iter().map(|name| scope.find(name)).collect::<Result<_>>()?;
            self.attributes(&source.attribute, scope)
        };
        // A subgraph's own nodes say where they are; every enclosing node would be noise.
        let has_graph = source.attribute.iter().any(|attribute| attribute.g.is_some());
        node.attributes = connect(&mut node).map_err(|error| {
            if has_graph && scope.depth > 1 { error } else { error.within(&node) }
        })?;
        match function {
            Some(function) => self.inline(function, node, scope, nodes),
            None => {
                nodes.push(node);
                Ok(())
            }
        }
    }

    fn attributes(
        &mut self,
        sources: &[proto::Attribute],
        scope: &Scope,
    ) -> Result<Vec<(String, Attribute)>> {
        let mut attributes = Vec::new();
        for source in sources.iter().filter(|source| !source.name.starts_with("__")) {
            let value = if !source.ref_attr_name.is_empty() {
                let argument =
                    scope.arguments.iter().find(|(name, _)| *name == source.ref_attr_name);
                let Some((_, value)) = argument else { continue };
                if let Attribute::Graph(graph) = value {
                    self.count_nodes(self.graph_sizes[&graph.id])?;
                }
                value.clone()
            } else if let Some(graph) = &source.g {
                Attribute::Graph(self.graph(graph, scope)?)
            } else {
                attribute::convert(source, self.external, &mut self.allowance)
                    .map_err(|error| error.within(format_args!("attribute {:?}", source.name)))?
            };
            attributes.push((source.name.clone(), value));
        }
        Ok(attributes)
    }

    fn inline(
        &mut self,
        function: &proto::Function,
        mut call: Node,
        caller: &Scope,
        nodes: &mut Vec<Node>,
    ) -> Result<()> {
        // The first attribute of a name counts, so the defaults go last.
        call.attributes.extend(self.attributes(&function.attribute_proto, caller)?);
        let opsets = [&opsets(&function.opset_import)?[..], caller.opsets].concat();
        let inner = caller.inner(self.limits.nesting)?;
        let mut scope =
            Scope { outer: None, opsets: &opsets, arguments: &call.attributes, ..inner };
        for (position, name) in function.input.iter().enumerate() {
            scope.define(name, call.input(position))?;
        }
        self.body(&function.node, &mut scope, nodes)?;

        let (declared, used) = (function.output.len(), call.outputs.len());
        ensure!(
            used <= declared,
            InvalidModel,
            "{call}: the function has {declared} outputs, not {used}"
        );
        for (name, &output) in function.output.iter().zip(&call.outputs) {
            let mut identity = Node::new(&call.name, Operator::standard("Identity", 16));
            identity.inputs.push(scope.find(name).map_err(|error| error.within(&call))?);
            identity.outputs.push(output);
            nodes.push(identity);
        }
        Ok(())
    }
}
