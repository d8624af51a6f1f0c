"""What a scheduler has asked for in its `hello`."""

from emulator.protocol import Hello
from emulator.support.data import Data


class Subscription:
    def __init__(self, hello: Hello | None, options: Data) -> None:
        """`hello` is None until a scheduler attaches. `options` are the run's for the scheduler."""
        self.hello = hello
        said: Hello = hello or {"name": "", "triggers": []}
        self.triggers = frozenset(said["triggers"])
        self.oracle = said.get("oracle", False)
        self.fill_estimates = said.get("fill_estimates", False)
        self.only_when_waiting = said.get("only_when_waiting", False)
        self.head_of_line = said.get("head_of_line", False)
        self.observe = said.get("observe", True)
        self.fixed_sizes = said.get("fixed_sizes", False)
        self.resizes = said.get("resizes", True)
        self.when_idle = said.get("when_idle", False)
        self.places = frozenset(said.get("places", _places_in_version_0_1(options)))
        """The kinds whose jobs it places, of those that would otherwise place their own."""

    def came_from(self, hello: Hello) -> bool:
        """Whether a scheduler that says this need not introduce itself again."""
        # Only the stored fields are compared, so that a run from an earlier version, whose hello
        # had fewer, goes on by the rules that it began with.
        return self.hello is not None and all(hello.get(k) == v for k, v in self.hello.items())


def _places_in_version_0_1(options: Data) -> list[str]:
    """Its journals and clients say this with an option, since `hello` had no such field."""
    return ["inference"] if options.get("joint") is True else []
