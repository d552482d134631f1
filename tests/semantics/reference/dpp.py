"""Data-parallel primitives: which lane the first source comes from, and which lanes take part."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dpp:
    control: str
    argument: int | tuple | None = None
    row_mask: int = 15
    bank_mask: int = 15
    bound_ctrl: bool = False
    fi: bool = False

    def __str__(self):
        argument = list(self.argument) if isinstance(self.argument, tuple) else self.argument
        words = [self.control if argument is None else f"{self.control}:{argument}"]
        if self.control != "dpp8":
            words += [f"row_mask:{self.row_mask} bank_mask:{self.bank_mask}"] + [
                "bound_ctrl:1"
            ] * self.bound_ctrl
        return " ".join(words + ["fi:1"] * self.fi)

    def source(self, lane):
        """None if it is out of range."""
        n, row, column = self.argument, lane // 16 * 16, lane % 16
        match self.control:
            case "quad_perm" | "dpp8":
                return lane - lane % len(n) + n[lane % len(n)]
            case "row_shl":
                return lane + n if column + n < 16 else None
            case "row_shr":
                return lane - n if column >= n else None
            case "row_ror":
                return row + (column - n) % 16
            case "row_mirror":
                return row + 15 - column
            case "row_half_mirror":
                return lane // 8 * 8 + 7 - lane % 8
            case "row_share" | "row_newbcast":
                return row + n
            case "row_xmask":
                return row + (column ^ n)
            case "row_bcast":
                return None if lane <= n else row - 1 if n == 15 else 31
            case "wave_shl":
                return lane + 1 if lane < 63 else None
            case "wave_shr":
                return lane - 1 if lane > 0 else None
        return (lane + {"wave_rol": 1, "wave_ror": -1}[self.control]) % 64

    def fetch(self, values, exec):
        """Each lane's first source, and the lanes that write."""
        fetched, lanes = [], []
        for lane in range(len(values)):
            source = self.source(lane)
            valid = source is not None and (self.fi or exec >> source & 1)
            fetched.append(values[source] if valid else 0)
            enabled = exec >> lane & self.row_mask >> lane // 16 & self.bank_mask >> lane % 16 // 4 & 1
            if enabled and (valid or self.bound_ctrl or self.control == "dpp8"):
                lanes.append(lane)
        return fetched, lanes


def controls(target, counts=range(1, 16)):
    found = [Dpp("quad_perm", (3, 0, 0, 2)), Dpp("row_mirror"), Dpp("row_half_mirror")]
    counted = ["row_shl", "row_shr", "row_ror"] + ["row_newbcast"] * (
        target in ("gfx90a", "gfx942", "gfx950")
    )
    if target.startswith("gfx1"):
        counted += ["row_share", "row_xmask"]
        found += [Dpp("row_share", 0), Dpp("dpp8", (7, 0, 0, 5, 2, 3, 6, 1))]
    else:
        found += [Dpp(f"wave_{kind}", 1) for kind in ("shl", "shr", "rol", "ror")]
        # The manuals do not say what the rows before the broadcast lane get.
        found += [Dpp("row_bcast", 15, row_mask=0b1110), Dpp("row_bcast", 31, row_mask=0b1100)]
    return found + [Dpp(control, count) for control in counted for count in counts]
