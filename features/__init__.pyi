from .handcrafted import FEATURES as FEATURES
from .handcrafted import FeatureMaps as FeatureMaps
from .handcrafted import describe_regions as describe_regions
