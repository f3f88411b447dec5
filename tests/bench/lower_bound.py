"""Prints an hourly cost that no fleet for the given pods can beat.

Standard input is JSON:

    {"shapes": [{"needs": [...], "count": 3}], "machines": [{"price": 0.1, "room": [...], "admits": [0]}]}

A machine admits the shapes of which it can hold a pod.

The bound rests on one argument. Give each pod a value. If no machine can hold pods worth more than
`r` times its price, every fleet costs at least (the value of all pods) / r. That holds for any
values, so the search for good ones, column generation on the cutting-stock LP, need not converge.
"""

import json
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from highspy import Highs, HighsVarType, kHighsInf
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# The search ends when the bound is this close to the LP's optimum.
TOLERANCE = 0.002
WORTHWHILE = 1 + TOLERANCE / 2
MOST_ROUNDS = 2000
# Exact appraisals are slow: each limit is tried only when the one before it finds nothing.
BRANCH_LIMITS = (10, 300)
EXACT_LOADS_A_ROUND = 4


def quiet_solver() -> Highs:
    solver = Highs()  # type: ignore[no-untyped-call]
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("presolve", "off")
    solver.setOptionValue("threads", 1)
    return solver


@dataclass
class Appraisal:
    """The best load found for a machine, and a proven limit on any load's value over its price."""

    load: Floats
    ceiling: float


class Machine:
    """Finds the most valuable load of one kind of machine: a knapsack with several capacities."""

    def __init__(self, price: float, room: Floats, needs: Floats, counts: Floats) -> None:
        self.price, self.room, self.needs = price, room, needs
        self.most = np.minimum(counts, self.copies_within(room))
        self.columns = np.arange(len(counts), dtype=np.int32)
        self.relaxed = self.knapsack()

    def copies_within(self, room: Floats) -> Floats:
        copies: Floats = np.where(self.needs > 0, room // np.maximum(self.needs, 1), np.inf).min(axis=1)
        return copies

    def knapsack(self) -> Highs:
        solver = quiet_solver()
        solver.addVars(len(self.most), np.zeros(len(self.most)), self.most)
        for need, room in zip(self.needs.T, self.room, strict=True):
            if room > 0:
                solver.addRow(-kHighsInf, 1000.0, len(need), self.columns, 1000.0 * need / room)
        return solver

    def solve(self, solver: Highs, values: Floats) -> Floats:
        solver.changeColsCost(len(values), self.columns, -values / self.price)
        solver.run()
        return np.array(solver.getSolution().col_value)

    def appraise_quickly(self, values: Floats) -> Appraisal:
        """Rounds the fractional optimum down, then adds or swaps one pod at a time while that gains."""
        fractional = self.solve(self.relaxed, values)
        load = np.floor(fractional + 1e-9)
        while True:
            aboard = np.flatnonzero(load)
            freed = np.vstack([self.needs[aboard], np.zeros_like(self.room)])
            room = self.room - load @ self.needs + freed
            fits = (self.needs[None] <= room[:, None]).all(axis=2) & (load < self.most)
            gains = fits * (values[None] - np.append(values[aboard], 0)[:, None])
            leaving, coming = np.unravel_index(np.argmax(gains), gains.shape)
            if gains[leaving, coming] <= 0:
                return Appraisal(load, float(fractional @ values) / self.price)
            load[aboard[leaving : leaving + 1]] -= 1
            load[coming] += 1

    def appraise_exactly(self, values: Floats, branches: int) -> Appraisal:
        solver = self.knapsack()
        solver.setOptionValue("mip_rel_gap", TOLERANCE / 2)
        solver.setOptionValue("mip_max_nodes", branches)
        solver.setOptionValue("objective_bound", -WORTHWHILE)
        for heuristic in ("rins", "rens", "feasibility_jump", "root_reduced_cost"):
            solver.setOptionValue(f"mip_heuristic_run_{heuristic}", False)
        integer = np.full(len(values), HighsVarType.kInteger)
        solver.changeColsIntegrality(len(values), self.columns, integer)
        load = np.round(self.solve(solver, values))
        # Branches worth less than the cut-off were dropped unseen.
        return Appraisal(load, max(WORTHWHILE, -solver.getInfo().mip_dual_bound))


class Fleet:
    """The cheapest fractional fleet that can be made of the loads seen so far."""

    def __init__(self, counts: Floats) -> None:
        self.solver = quiet_solver()
        for count in counts:
            self.solver.addRow(count, kHighsInf, 0, np.array([], dtype=np.int32), np.array([]))

    def offer(self, price: float, load: Floats) -> None:
        shapes = np.flatnonzero(load).astype(np.int32)
        self.solver.addCol(price, 0, kHighsInf, len(shapes), shapes, load[shapes])

    def pod_values(self) -> Floats:
        self.solver.run()
        values: Floats = np.maximum(np.array(self.solver.getSolution().row_dual), 0)
        return values


def lower_bound(machines: list[Machine], counts: Floats) -> float:
    fleet = Fleet(counts)
    for shape in range(len(counts)):
        holders = [machine for machine in machines if machine.most[shape] > 0]
        cheapest = min(holders, key=lambda machine: machine.price / machine.most[shape])
        fleet.offer(cheapest.price, cheapest.most * (cheapest.columns == shape))

    def improves(machine: Machine, load: Floats, values: Floats) -> bool:
        worthwhile = bool(load @ values > machine.price * WORTHWHILE)
        if worthwhile:
            fleet.offer(machine.price, load)
        return worthwhile

    bound = 0.0
    for _ in range(MOST_ROUNDS):
        values = fleet.pod_values()
        total = float(values @ counts)
        appraisals = {machine: machine.appraise_quickly(values) for machine in machines}
        found = sum(improves(machine, appraisals[machine].load, values) for machine in machines)
        for branches in BRANCH_LIMITS:
            if found:
                break
            for machine in sorted(machines, key=lambda machine: -appraisals[machine].ceiling):
                if appraisals[machine].ceiling > 1 + TOLERANCE and found < EXACT_LOADS_A_ROUND:
                    appraisals[machine] = machine.appraise_exactly(values, branches)
                    found += improves(machine, appraisals[machine].load, values)
        bound = max(bound, total / max(appraisal.ceiling for appraisal in appraisals.values()))
        if not found or bound * (1 + TOLERANCE) >= total:
            break
    return bound


def separate_sets(machines: list[dict[str, Any]]) -> list[set[int]]:
    """Sets of shapes that share no machine with each other. Bounding each alone is quicker and tighter."""
    sets: list[set[int]] = []
    for machine in machines:
        admitted = set(machine["admits"])
        joined = admitted.union(*(each for each in sets if each & admitted))
        sets = [each for each in sets if not each & admitted] + [joined]
    return [each for each in sets if each]


def main() -> None:
    problem = json.load(sys.stdin)
    total = 0.0
    for members in separate_sets(problem["machines"]):
        shapes = sorted(members)
        needs = np.array([problem["shapes"][shape]["needs"] for shape in shapes], dtype=float)
        counts = np.array([problem["shapes"][shape]["count"] for shape in shapes], dtype=float)
        machines = [
            Machine(each["price"], np.array(each["room"], dtype=float), needs, counts * np.isin(shapes, each["admits"]))
            for each in problem["machines"]
            if members.intersection(each["admits"])
        ]
        total += lower_bound(machines, counts)
    print(total)


if __name__ == "__main__":
    main()
