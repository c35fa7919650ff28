from .public import Answer as Answer
from .public import EigenProblem as EigenProblem
from .public import InputError as InputError
from .public import KernelPCAProblem as KernelPCAProblem
from .public import Unsupported as Unsupported
from .studies.catalogue import catalogue as catalogue
from .studies.check.study import check as check
from .studies.run.study import run as run
