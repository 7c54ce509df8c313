from .expansion import KernelExpansion as KernelExpansion
from .svm import GeneticSVC as GeneticSVC
