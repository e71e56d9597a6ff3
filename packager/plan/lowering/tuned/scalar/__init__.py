"""Lowers to the layouts for cores with no SIMD, which packager/plan/layouts/scalar.py specifies.

Those cores get the same variants, and differ only in what each part costs.
"""

from packager.plan.lowering.tuned.scalar.addition import addition_variants
from packager.plan.lowering.tuned.scalar.filters import filter_variants

__all__ = ["addition_variants", "filter_variants"]
