"""What a RooWorkspace holds, by name."""

from functools import cached_property

from hepfit.errors import InputError, unknown
from hepfit.formats.root.files import RootFile
from hepfit.formats.root.objects import Object

CLASS = "RooWorkspace"
MOST_FACTORS = 200_000  # of a product, where the products that it shares count each time
_FACTORS = {"RooProduct": "_compRSet", "RooProdPdf": "_pdfList"}


class RooWorkspace:
    def __init__(self, file: RootFile, name: str) -> None:
        if (key := file.key(name)) is None:
            raise InputError(f"{file.path}: {unknown(CLASS, name, file.names(CLASS))}")
        if (found := key.classname.decode()) != CLASS:
            raise InputError(f"{name!r} in {file.path} is a {found}, and not a {CLASS}")
        self.name, self.where = name, f"{file.path}, workspace {name!r}"
        self.item = file.object(key)

    @cached_property
    def nodes(self) -> dict[str, Object]:
        """The variables, functions and densities."""
        return {node.name: node for node in members(self.item["_allOwnedNodes"])}

    @cached_property
    def data(self) -> dict[str, Object]:
        return {item.name: item for item in self.item["_dataList"]}

    @cached_property
    def configs(self) -> dict[str, Object]:
        """The ModelConfigs. Objects that are not RooFit's own are kept in a wrapper."""
        items: list[Object] = []
        for item in self.item["_genObjects"]:
            items += item["_list"] if item.classname == "RooTObjWrap" else [item]
        return {item.name: item for item in items if item.classname == "RooStats::ModelConfig"}

    def named_set(self, name: str | None) -> list[Object]:
        """Return the members of a set that a ModelConfig may name."""
        found = self.item["_namedSets"].get(name)
        return members(found) if found else []


def members(collection: Object) -> list[Object]:
    """Return what a RooArgList, a RooArgSet or a proxy for one holds."""
    return list(collection["_list"])


def factors_of(nodes: list[Object], product: str, where: str) -> list[Object]:
    """Return some nodes, with each product of this class taken apart."""
    pending = nodes[::-1]
    factors: list[Object] = []
    for _ in range(MOST_FACTORS):
        if not pending:
            return factors
        node = pending.pop()
        categories = node.get("_compCSet") if node.classname == product else None
        if node.classname == product and not (categories and members(categories)):
            pending += reversed(members(node[_FACTORS[product]]))
        else:
            factors.append(node)
    raise InputError(f"{where} has more than {MOST_FACTORS:,} factors")


def target(proxy: Object) -> Object:
    """Return the node that a proxy stands for."""
    node: Object = proxy["_arg"]
    return node


def refusal(node: Object, where: str, cause: str = "which is not read") -> InputError:
    return InputError(f"{where}: {node.name!r} is a {node.classname}, {cause}")
