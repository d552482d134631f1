"""Python to cached machine code.

There are two ways to write native code, and they mix freely.

**Compiled functions** are ordinary, typed Python in a small subset::

    class Queue(Struct):
        count: int
        next: "Queue | None"                      # A Struct field is a pointer.
        items: Array[U32]                         # So is an Array ...
        recent: Annotated[Array[int], Length(8)]  # ... unless it has a Length.

        @compiled
        def total(self, limit: int) -> int:
            result = 0
            for i in range(min(self.count, limit)):
                result += self.items[i]
            return result

    Queue(count=3, items=Array.of(np.array([1, 2, 3], np.uint32))).total(2)  # Builds once, then loads.

A compiled function computes what Python would, or its build raises `NotCompilable` with the file and line.
These are the only differences:

- `int` is a wrapping signed 64-bit integer. `.bit_count()` and `.bit_length()` see those 64 bits, so they
  suit masks. A shift count must be below 64.
- An int becomes a float where it shares a local, a conditional, `min` or `max` with one, or where a float is
  declared. That is exact up to 2**53. Comparisons and `/` are exact for every int.
- Where Python would raise, the outcome is undefined: a bad index, a null pointer, a division by zero, a
  bad shift count. `assert` emits nothing. A checked build raises for all of these.

The subset:

- Statements: assignment, `if`, `while`, `for` over a `range` or a constant tuple, `break`, `continue`,
  `assert`, and `return` of one value. Loops have no `else`. Every path must assign a local before it is read,
  and must end in `return` if there is a result. A loop over a `range` may always be empty.
- A local keeps the type of its first value or its annotation, which one that starts as None needs.
- All operators work but `**` and `@`, and `//` and `%` of floats. So do `in` with a tuple, `is` between
  pointers, `min`, `max`, `abs`, `int`, `float`, `bool`, and `len` of an array with a Length.
- In a condition, `and` and `or` take anything. Where their value is used, the last operand must be a bool and
  the others bools or ints: `flags & BIT and is_new` is allowed, and `count or 5` is not.
- Globals, enum members among them, are constants from the time of the build. There are no closures, and
  nothing is allocated.
- Narrow fields (`U8` to `F32`) widen when read. An `Array` has no negative indices.
- `Array[SomeStruct]` holds the structs themselves and `Array[SomeStruct | None]` pointers to them.
  The host makes both and sees the same memory; a struct keeps alive what the host assigns to its fields.
- `x.address`, `SomeStruct.at(address)`, `Array.at(U8, address)` and `primitives` reach raw memory.
- Calls from the host release the GIL. Memory that another thread changes needs `ops.load(volatile=True)`.

**Emitters** are plain Python functions that run while code is being built. Their arguments are `Value`s,
scalar or vector, whose operators emit instructions (see `values`, `ops` and `flow`). A compiled function may
call an emitter and keep its `Value`s in locals, and an emitter may call a compiled function.

**A checked build**, which WAVETANK_CHECKED=1 chooses, tests every access that either kind makes, and raises
`failures.CheckFailed` with the function, the line and the values. It knows an array's Length, also through
locals and parameters, and the bounds of every Struct and Array that the host has made. An access must stay
in the allocation that its base address lies in. Pass a NumPy array through `bounded` if native code gets
only its address; otherwise only a null pointer is caught there.
"""

from wavetank.native.functions import compiled, shared
from wavetank.native.structs import F32, I8, I16, I32, U8, U16, U32, Array, Length, Struct, bounded

__all__ = [
    "F32",
    "I8",
    "I16",
    "I32",
    "U8",
    "U16",
    "U32",
    "Array",
    "Length",
    "Struct",
    "bounded",
    "compiled",
    "shared",
]
