"""One wave's state: its inputs until `execute`, and what is expected of it afterwards."""

import numpy as np

from tests.semantics.bench import kernel


def registers(first, dwords=1, file="v"):
    return f"{file}{first}" if dwords == 1 else f"{file}[{first}:{first + dwords - 1}]"


def _scalar(number, dwords=1):
    return property(
        lambda wave: wave.scalar(number, dwords), lambda wave, value: wave.set_scalar(number, value, dwords)
    )


class Wave:
    """`v` and `a` are indexed [register][lane], `scratch` [lane][byte], and `lds` and `memory` by byte."""

    exec, vcc = _scalar(kernel.EXEC, 2), _scalar(kernel.VCC, 2)
    scc, m0, mode = _scalar(kernel.SCC), _scalar(kernel.M0), _scalar(kernel.MODE)

    def __init__(self, shape, data, address, subject):
        self.shape, self.lanes, self.data, self.subject = shape, shape.lanes, data, subject
        self.address = address  # Of `memory`.
        self.text = self.before = None
        self.error = None  # The class of the error that it is meant to raise, and words from its message.
        self.inert = False  # The instruction is meant to change nothing.
        self._loose = []
        parts = {name: data[part] for name, part in shape.parts.items()}
        self.s = parts["s"]
        self.v, self.a = (parts[file].reshape(self.lanes, -1).T for file in "va")
        if shape.memory:
            self.memory, self.lds = parts["memory"].view("u1"), parts["lds"].view("u1")
            self.scratch = parts["scratch"].view("u1").reshape(self.lanes, -1)
        self.s[kernel.SCC] &= 1
        self.s[kernel.MODE] = kernel.DEFAULT_MODE

    def execute(self, text):
        self.text, self.before = text, self.data.copy()

    @property
    def active(self):
        mask = self.exec
        return [lane for lane in range(self.lanes) if mask >> lane & 1]

    def scalar(self, number, dwords=1):
        return int.from_bytes(self.s[number : number + dwords].tobytes(), "little")

    def set_scalar(self, number, value, dwords=1):
        data = (value % (1 << 32 * dwords)).to_bytes(4 * dwords, "little")
        self.s[number : number + dwords] = np.frombuffer(data, "<u4")

    def set_mask(self, number, lanes):
        """In wave32 a lane mask is one register, and the next is left alone."""
        self.set_scalar(number, sum(1 << lane for lane in lanes), self.lanes // 32)

    def vector(self, number, dwords=1, file="v"):
        """Each lane's value."""
        rows = getattr(self, file)
        values = rows[number].tolist()
        for index in range(1, dwords):
            values = [a | b << 32 * index for a, b in zip(values, rows[number + index].tolist(), strict=True)]
        return values

    def set_vector(self, number, values, bits=32, shift=0, lanes=None, file="v"):
        """Set a field in `lanes`, or in all. A value may also be anything that answers `result in value`."""
        dwords, field = -(-(bits + shift) // 32), (1 << bits) - 1 << shift
        merged = self.vector(number, dwords, file)
        for lane in range(self.lanes) if lanes is None else lanes:
            value = values[lane]
            if isinstance(value, int):
                merged[lane] = merged[lane] & ~field | value << shift & field
            else:
                position = self.shape.parts[file].start + lane * len(getattr(self, file)) + number
                self._loose.append((position, dwords, field, shift, value))
        for index in range(dwords):
            getattr(self, file)[number + index] = [value >> 32 * index & 0xFFFFFFFF for value in merged]

    def write(self, number, values, bits=32, shift=0, file="v"):
        """As an instruction does: only where EXEC is set."""
        self.set_vector(number, values, bits, shift, self.active, file)

    def allow_scalar(self, number, allowed, dwords=1, bits=None):
        self._loose.append((number, dwords, (1 << (bits or 32 * dwords)) - 1, 0, allowed))

    def is_telling(self):
        """Whether doing nothing would have failed, unless that is what it should do."""
        return bool(self.inert or self.error or self._loose) or not np.array_equal(self.data, self.before)

    def differences(self, after):
        after[kernel.SLOT] = self.data[kernel.SLOT]
        found = []
        for position, dwords, field, shift, allowed in self._loose:
            span = slice(position, position + dwords)
            got, rest = (int.from_bytes(state[span].tobytes(), "little") for state in (after, self.data))
            self.data[span] = np.frombuffer(
                (rest & ~field | got & field).to_bytes(4 * dwords, "little"), "u4"
            )
            if (got & field) >> shift not in allowed:
                found.append((position, f"{(got & field) >> shift:#x}, not {allowed}"))
        for position in np.flatnonzero(after != self.data):
            found.append((position, f"{after[position]:#x}, not {self.data[position]:#x}"))
        return [self._describe(*found[0]), *found[1:]] if found else []

    def _describe(self, position, what):
        name, part = next(item for item in self.shape.parts.items() if position < item[1].stop)
        index, before = position - part.start, Wave(self.shape, self.before.copy(), 0, None)
        context = f"mode={self.before[kernel.MODE]:#x} exec={before.exec:#x}"
        if name in "va":
            lane, number = divmod(index, len(getattr(self, name)))
            inputs = " ".join(f"v{i}={value:x}" for i, value in enumerate(before.v[:10, lane]))
            return f"{name}{number}[{lane}] is {what}; before: {inputs} {context}"
        if name != "s":
            return f"the dword at byte {4 * index} of {name} is {what}; before: {context}"
        special = ["exec_lo", "exec_hi", "vcc_lo", "vcc_hi", "scc", "m0", "mode"]
        inputs = " ".join(f"s{i}={value:x}" for i, value in enumerate(before.s[:8]))
        label = special[index - kernel.SGPRS] if index >= kernel.SGPRS else f"s{index}"
        return f"{label} is {what}; before: {inputs} scc={before.scc} {context}"
