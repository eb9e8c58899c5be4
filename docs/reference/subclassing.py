"""The objects that you meet only if you write a subclass of `judgetape.Judge`.

judgetape passes most of them to your methods. You import the last three:

```python
from judgetape.judges.failures import Failure, Kind
from judgetape.judges.judge import Batches
```
"""

from judgetape.core.comparison import Comparison, Turn
from judgetape.core.judgment import JudgmentKey
from judgetape.judges.failures import Failure, Kind
from judgetape.judges.judge import Batches, JudgeCall
from judgetape.protocols.call import Call
from judgetape.protocols.protocol import Protocol, Stage

__all__ = [  # noqa: RUF022 (the page lists them in this order)
    "JudgeCall",
    "JudgmentKey",
    "Call",
    "Stage",
    "Protocol",
    "Comparison",
    "Turn",
    "Failure",
    "Kind",
    "Batches",
]
