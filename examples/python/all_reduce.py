"""The smallest program: roundel run -n 4 python all_reduce.py"""

from array import array

import roundel

with roundel.Communicator.from_env() as comm:
    values = array("f", [comm.rank + 1] * 1000)
    comm.all_reduce(values)
    assert set(values) == {comm.size * (comm.size + 1) / 2}
    if comm.rank == 0:
        print(f"{comm.size} ranks have summed to {values[0]}")
