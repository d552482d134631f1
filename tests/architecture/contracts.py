"""A contract for import-linter, which pyproject.toml names.

Its own `acyclic_siblings` also rejects two subpackages that use different parts of each other, as the CUs and
the caches do. This one looks at modules alone. Imports inside functions or for type checking count.
"""

from graphlib import CycleError, TopologicalSorter

from importlinter import Contract, ContractCheck, fields, output


class NoCycles(Contract):
    """Each row of `tolerated` lists modules or packages whose imports of each other are not followed."""

    tolerated = fields.ListField(subfield=fields.StringField(), required=False)

    def check(self, graph, verbose):
        imports = {
            module: [
                imported
                for imported in sorted(graph.find_modules_directly_imported_by(module))
                if not self._is_tolerated(module, imported)
            ]
            for module in sorted(graph.modules)
        }
        try:
            TopologicalSorter(imports).prepare()
        except CycleError as error:
            return ContractCheck(kept=False, metadata={"cycle": error.args[1][::-1]})
        return ContractCheck(kept=True)

    def render_broken_contract(self, check):
        output.print_error(" imports\n".join(check.metadata["cycle"]))
        output.print_error("Move what they share into a module below them.", bold=False)

    def _is_tolerated(self, *modules):
        groups = (tuple(f"{name}." for name in row.split()) for row in self.tolerated or ())
        return any(all(f"{module}.".startswith(group) for module in modules) for group in groups)
