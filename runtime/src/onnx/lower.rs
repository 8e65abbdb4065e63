//! Resolves a model's names into numbered values, and inlines its functions.

use opweave_kernels::registry::{Attribute, Subgraph};
use opweave_kernels::{Allowance, Result, Tensor, bail, ensure, error};
use prost::Message;
use rustc_hash::FxHashMap;

use super::opsets::{Opsets, domain_name};
use super::scope::Scope;
use super::{attribute, proto, tensor, types};
use crate::graph::{Graph, Limits, Module, Node, Operator, STANDARD_DOMAIN, ValueId, ValueType};

/// By domain, name and overload.
type Functions<'p> = FxHashMap<(&'p str, &'p str, &'p str), &'p proto::Function>;

/// What is known of the values of the main graph.
#[derive(Default)]
pub(super) struct Values {
    pub names: Vec<(String, ValueId)>,
    pub types: FxHashMap<ValueId, ValueType>,
}

pub(super) fn lower(
    model: &proto::Model,
    graph: &proto::Graph,
    opsets: &Opsets,
    allowance: Allowance,
    limits: Limits,
) -> Result<(Module, Values)> {
    let (module, nodes, graph_sizes, values) = Default::default();
    let mut lowerer = Lowerer {
        functions: functions(model)?,
        allowance,
        limits,
        module,
        nodes,
        graph_sizes,
        values,
    };
    lowerer.graph(graph, &Scope::root(opsets))?;
    Ok((lowerer.module, lowerer.values))
}

fn functions(model: &proto::Model) -> Result<Functions<'_>> {
    let mut functions = Functions::default();
    for function in &model.functions {
        let (domain, name) = (domain_name(&function.domain), &*function.name);
        let earlier = functions.insert((domain, name, &function.overload), function);
        ensure!(
            earlier.is_none_or(|earlier| earlier.encode_to_vec() == function.encode_to_vec()),
            InvalidModel,
            "the function {name:?} of the domain {domain:?} has two different definitions"
        );
    }
    Ok(functions)
}

impl Values {
    fn of(graph: &proto::Graph, scope: &Scope) -> Self {
        let names = scope.names.iter().filter_map(|(&name, &value)| Some((name.into(), value?)));
        let inner = graph.value_info.iter().filter_map(|it| proto::ValueInfo::decode(&**it).ok());
        let typed = |info: &proto::ValueInfo| {
            Some((scope.names.get(&*info.name).copied()??, declared_type(info)))
        };
        let types = inner.filter_map(|it| typed(&it)).chain(graph.output.iter().filter_map(typed));
        Self { names: names.collect(), types: types.collect() }
    }
}

/// The declarations of inner values are only hints, so a faulty one is no reason to refuse the model.
fn declared_type(info: &proto::ValueInfo) -> ValueType {
    types::value_type(info.value_type.as_ref()).unwrap_or(ValueType::Unknown)
}

struct Lowerer<'p> {
    functions: Functions<'p>,
    /// For filling in sparse weights.
    allowance: Allowance,
    limits: Limits,
    module: Module,
    nodes: usize,
    /// The nodes within each graph, which count again wherever a function refers to it.
    graph_sizes: FxHashMap<usize, usize>,
    values: Values,
}

impl Lowerer<'_> {
    fn graph(&mut self, source: &proto::Graph, outer: &Scope) -> Result<Subgraph> {
        let (id, nodes_before) = (self.module.graphs.len(), self.nodes);
        self.module.graphs.push(Graph::default());
        let mut scope = outer.graph(&self.limits)?;
        for initializer in &source.initializer {
            self.add_weight(&initializer.name, tensor::weight(initializer)?, &mut scope)?;
        }
        for sparse in &source.sparse_initializer {
            let name = sparse.values.as_ref().map_or("", |values| &values.name);
            let weight = tensor::sparse_weight(sparse, &mut self.allowance)?;
            self.add_weight(name, weight, &mut scope)?;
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
        self.body(&source.node, &mut scope, &mut graph)?;
        for output in &source.output {
            let value =
                scope.find(&output.name).map_err(|error| error.within("a graph's output"))?;
            graph
                .outputs
                .push(value.ok_or_else(|| error!(InvalidModel, "a graph's output is omitted"))?);
        }
        self.module.sort(&mut graph.nodes)?;
        if id == 0 {
            self.values = Values::of(source, &scope);
        }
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

    fn add_weight<'a>(
        &mut self,
        name: &'a str,
        weight: Tensor,
        scope: &mut Scope<'a>,
    ) -> Result<()> {
        let checked = self.limits.check_tensor(weight.dtype(), weight.shape());
        checked.map_err(|error| tensor::blame(error, name))?;
        // The empty name stands for an omitted input, and must not come to mean a weight.
        if !name.is_empty()
            && scope.names.insert(name, Some(self.module.add_constant(weight))).is_some()
        {
            // Tools that join graphs write such files, and ONNX Runtime runs them in this way.
            tracing::warn!(
                "the model has several initializers named {name:?}; the last one counts"
            );
        }
        Ok(())
    }

    /// A few small functions that call each other can unfold into any number of nodes.
    fn count_nodes(&mut self, count: usize) -> Result<()> {
        self.nodes = self.nodes.saturating_add(count);
        self.limits.check_nodes(self.nodes)
    }

    /// Names are defined first, since exporters do not always sort their nodes.
    fn body<'a>(
        &mut self,
        sources: &'a [proto::Node],
        scope: &mut Scope<'a>,
        graph: &mut Graph,
    ) -> Result<()> {
        self.count_nodes(sources.len())?;
        for name in sources.iter().flat_map(|source| &source.output) {
            scope.define(name, Some(self.module.add_value()))?;
        }
        sources.iter().try_for_each(|source| self.node(source, scope, graph))
    }

    fn node(&mut self, source: &proto::Node, scope: &Scope, graph: &mut Graph) -> Result<()> {
        let (domain, op_type) = (domain_name(&source.domain), &*source.op_type);
        let name = [&source.name].into_iter().chain(&source.output).find(|name| !name.is_empty());
        let name = name.map_or("", |name| name);
        let function = self.functions.get(&(domain, op_type, &*source.overload)).copied();
        let operator = match function {
            Some(_) => Operator::new(domain, op_type, scope.opsets.version(domain).unwrap_or(1)),
            None => scope.opsets.operator(domain, op_type).map_err(|error| error.of_node(name))?,
        };
        let mut node = Node { inlined_from: scope.caller, ..Node::new(name, operator) };
        let mut connect = |node: &mut Node| {
            node.inputs =
                source.input.iter().map(|name| scope.find(name)).collect::<Result<_>>()?;
            node.outputs =
                source.output.iter().map(|name| scope.find(name)).collect::<Result<_>>()?;
            // Its count of outputs tells whether it trains, and omitted ones do not count.
            let is_batch_norm = (domain, op_type) == (STANDARD_DOMAIN, "BatchNormalization");
            if is_batch_norm && node.outputs.iter().skip(1).all(Option::is_none) {
                node.outputs.truncate(1);
            }
            self.attributes(&source.attribute, scope)
        };
        // A subgraph's own nodes say where they are; every enclosing node would be noise.
        let has_graph = source.attribute.iter().any(|attribute| attribute.g.is_some());
        node.attributes = connect(&mut node).map_err(|error| {
            if has_graph && scope.depth > 1 { error.of_node(name) } else { node.blame(error) }
        })?;
        match function {
            Some(function) => self.inline(function, &node, scope, graph),
            None => {
                graph.nodes.push(node);
                Ok(())
            }
        }
    }

    fn attributes(
        &mut self,
        sources: &[proto::Attribute],
        scope: &Scope,
    ) -> Result<Vec<(String, Attribute)>> {
        let (mut attributes, mut places) = (Vec::new(), FxHashMap::default());
        for source in sources.iter().filter(|source| !source.name.starts_with("__")) {
            let Some(value) = self.attribute(source, scope)? else { continue };
            let place = *places.entry(&source.name).or_insert(attributes.len());
            match attributes.get(place) {
                None => attributes.push((source.name.clone(), value)),
                Some((_, first)) if *first == value => {}
                Some((name, _)) => {
                    bail!(InvalidModel, "attribute {name:?} has two different values")
                }
            }
        }
        Ok(attributes)
    }

    /// `None` if it refers to an attribute that the function's caller left out.
    fn attribute(&mut self, source: &proto::Attribute, scope: &Scope) -> Result<Option<Attribute>> {
        let (name, referred) = (&source.name, &*source.ref_attr_name);
        if !referred.is_empty() {
            let Some(arguments) = scope.arguments else {
                bail!(InvalidModel, "attribute {name:?} refers to {referred:?} outside a function")
            };
            let value = arguments.get(referred).copied();
            if let Some(Attribute::Graph(graph)) = value {
                self.count_nodes(self.graph_sizes[&graph.id])?;
            }
            return Ok(value.cloned());
        }
        let value = match &source.g {
            Some(graph) => Attribute::Graph(self.graph(graph, scope)?),
            None => attribute::convert(source, &mut self.allowance)
                .map_err(|error| error.within(format_args!("attribute {name:?}")))?,
        };
        Ok(Some(value))
    }

    /// Adds the body of `function` in the place of the node `caller`.
    fn inline(
        &mut self,
        function: &proto::Function,
        caller: &Node,
        outer: &Scope,
        graph: &mut Graph,
    ) -> Result<()> {
        check_arity(function, caller).map_err(|error| caller.blame(error))?;
        let defaults = self.attributes(&function.attribute_proto, outer)?;
        let arguments = defaults.iter().chain(&caller.attributes);
        let arguments = arguments.map(|(name, value)| (name.as_str(), value)).collect();
        let opsets = Opsets::new(&function.opset_import, Some(outer.opsets))?;
        let mut scope = outer.function(&opsets, &arguments, graph.inlined.len(), &self.limits)?;
        graph.inlined.push(caller.clone());

        for (position, name) in function.input.iter().enumerate() {
            scope.define(name, caller.input(position))?;
        }
        self.body(&function.node, &mut scope, graph)?;
        for (name, &output) in function.output.iter().zip(&caller.outputs) {
            let mut identity = Node::new(&caller.name, Operator::standard("Identity", 16));
            identity.inlined_from = scope.caller;
            identity.inputs.push(scope.find(name).map_err(|error| caller.blame(error))?);
            identity.outputs.push(output);
            graph.nodes.push(identity);
        }
        Ok(())
    }
}

fn check_arity(function: &proto::Function, caller: &Node) -> Result<()> {
    let given = caller.inputs.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
    let declared = function.input.len();
    ensure!(given <= declared, InvalidModel, "the function has {declared} inputs, not {given}");
    let (declared, used) = (function.output.len(), caller.outputs.len());
    ensure!(used <= declared, InvalidModel, "the function has {declared} outputs, not {used}");
    Ok(())
}
