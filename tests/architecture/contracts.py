"""A contract for import-linter, which pyproject.toml names.

Its own `acyclic_siblings` also rejects two subpackages that use different parts of each other, as the CUs and
the caches do. This one looks at modules alone. Imports inside functions or for type checking count.
"""

from graphlib import CycleError, TopologicalSorter

from importlinter import Contract, ContractCheck, output


class NoCycles(Contract):
    def check(self, graph, verbose):
        imports = {
            name: sorted(graph.find_modules_directly_imported_by(name)) for name in sorted(graph.modules)
        }
        try:
            TopologicalSorter(imports).prepare()
        except CycleError as error:
            return ContractCheck(kept=False, metadata={"cycle": error.args[1][::-1]})
        return ContractCheck(kept=True)

    def render_broken_contract(self, check):
        output.print_error(" imports\n".join(check.metadata["cycle"]))
        output.print_error("Move what they share into a module below them.", bold=False)
