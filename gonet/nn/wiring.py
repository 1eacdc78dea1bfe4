"""Puts layers in their places: their names, their shapes, and what each convolution is joined to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, pairwise

from gonet.backend import Array, Convolution, ConvShape
from gonet.nn.activations import ReLU
from gonet.nn.layer import Layer, Shape


@dataclass(eq=False)
class Node:
    """One layer of one network."""

    name: str  # "3", or "3.1" for the second layer inside that one
    layer: Layer
    input_shape: Shape
    output_shape: Shape
    conv: ConvShape | None
    chains: list[list["Node"]]
    has_skip: bool
    before_relu: bool  # its own, or a ReLU layer
    parameters: dict[str, Array] = field(default_factory=dict)
    kernel: Convolution | None = None

    @property
    def entry(self) -> "Node":
        """The node that alone reads this one's input."""
        return self.chains[0][0] if self.has_skip else self

    @property
    def exit(self) -> "Node":
        return self.chains[0][-1] if self.has_skip else self

    @property
    def has_linked_input(self) -> bool:
        return bool(self.entry.conv and self.entry.conv.linked_input)

    def mark(self, **flags: bool) -> None:
        assert self.conv
        self.conv = replace(self.conv, **flags)


def wire(layers: Sequence[Layer], shape: Shape, names: Iterator[str] | None = None) -> list[Node]:
    """Raises GonetError where the layers do not fit together."""
    nodes, names = [], names or map(str, count())
    for layer, following in pairwise([*layers, None]):
        assert layer is not None
        name, output_shape, inner = next(names), layer.output_shape(shape), layer.chains(shape)
        inner_names = map(f"{name}.{{}}".format, count())
        chains = [wire(chain.layers, chain.input_shape, inner_names) for chain in inner]
        has_skip = any(chain.has_skip for chain in inner)
        before_relu = getattr(layer, "relu", False) or isinstance(following, ReLU)
        nodes.append(
            Node(name, layer, shape, output_shape, layer.conv_shape(shape), chains, has_skip, before_relu)
        )
        shape = output_shape
    for lower, upper in pairwise(nodes):
        if lower.exit.conv and lower.exit.conv.relu and upper.entry.conv:
            lower.exit.mark(linked_output=True)
            upper.entry.mark(linked_input=True)
    for node in nodes:
        if node.has_skip:
            assert node.exit.conv
            node.entry.mark(skip_leaves=True, linked_skip=node.exit.conv.linked_output)
            node.exit.mark(skip_joins=True, linked_skip=node.has_linked_input)
    return nodes


def walk(nodes: Sequence[Node]) -> Iterator[Node]:
    """Each node, followed by those inside it."""
    for node in nodes:
        yield node
        for chain in node.chains:
            yield from walk(chain)
