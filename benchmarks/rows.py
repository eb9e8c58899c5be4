"""What each section of the benchmarks yields."""

Row = tuple[str, ...]


def met(is_met: bool) -> str:
    return "met" if is_met else "MISSED"
