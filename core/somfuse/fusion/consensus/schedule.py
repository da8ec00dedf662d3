"""Every tuned constant of consensus fusion, by stage. A pair runs from the first step to the last."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ConsensusSchedule:
    # The pool of rows. Its size follows the number of units, within limits on time and memory.
    pool_rows_per_unit: int = 240
    min_pool_rows_per_unit: int = 24
    ample_real_rows: int = 20_000
    ample_augmented_rows: int = 45_000
    max_pool_values: int = 30_000_000

    # Augmentation. With few rows for each unit, the map would learn them by heart.
    augment_below_rows_per_unit: int = 48
    augmenting_members: int = 4
    interpolation_mean: float = 0.17
    interpolation_deviation: float = 0.42
    max_noise: float = 1.0
    """Times the row's distance to its BMU."""

    # The layout. A rotation, a plane and a stretch have few parameters, so a sample of the rows fixes them.
    sampled_rows: int = 4_000
    alignment_rounds: int = 3
    shrinkage: float = 0.35
    """The weight of the principal plane. With more, clusters that overlap in it would compete for the same units."""
    overhang: float = 0.004
    """The share of rows stretched past each edge of the lattice, so that outliers do not set the scale."""

    # Annealing. A stiff map keeps its order, and it can soften to fit closer once the anchors have done that job.
    start_width: float = 1.1
    steps: int = 30
    batches: int = 6
    stiffness: tuple[float, float] = 0.8, 0.08
    anchor_strength: tuple[float, float] = 7.0, 1.6
    """Crossing the whole map costs a row as much as lying this many typical distances from its BMU."""
    anchored_steps: int = 17
    """They take the first strength. After them the layout is settled, and tight anchors would only hinder repairs."""

    # A large map takes its first steps on a lattice of half the side, whose springs each span more of the table.
    coarse_to_fine_units: int = 600
    coarse_steps: int = 9
    coarse_stiffness: float = 0.3

    # The more rows a unit has, the less it needs its neighbours to steady it, so the softer the last step is.
    usual_rows_per_unit: int = 6
    support_limits: tuple[float, float] = 0.3, 40
    softening_power: float = 0.3

    # The weight that earlier batches keep. The last steps forget little, which averages out their noise.
    memory: float = 0.45
    averaging_steps: range = range(24, 30)
    averaging_memory: float = 0.9

    # A row is near a topographic error when its squared distance to the neighbour, over that to the rival, passes
    # the margin. The repair grows over the ramp to these weights, beside the 1 with which the row attracts its home.
    # Those of the rival are for one that lies half the map's length away, and go in proportion to that distance.
    repair_margin: float = 0.7
    repair_ramp: float = 0.34
    neighbour_attraction: float = 4.5
    rival_repulsion: float = 5.0
    rival_damping: float = 1.6
    nearest_rival: float = 0.4
    """No rival counts as nearer than this share of that distance, or a large map would keep its small folds."""

    # The springs, beside a bending of 1. Resisting stretch would shrink the map, unless its edges keep a set length.
    stretching: float = 0.04
    even_stretching: float = 7.0
    even_bending: float = 0.3

    # A spring weakens once its strain is this many times the typical one, so the map can span empty space.
    yield_point: float = 1.8
    yield_power: float = 2.5

    # Idle units move most of the way to a busy neighbour, and stop before the averaging. Masses are over their mean.
    relocation_steps: range = range(12, 25)
    idle_mass: float = 0.1
    busy_mass: float = 1.2
    relocation_share: float = 0.95

    # The closing steps, on the rows of a large table that the pool left out.
    closing_steps: int = 4
    closing_rows: int = 20_000
    closing_rows_per_unit: int = 50
    closing_memory: float = 0.7


SCHEDULE = ConsensusSchedule()
