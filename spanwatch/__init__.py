"""Find trees obstructing power lines in drone photos."""

import pkgutil

import lazy_loader

# Python started in a checkout finds this folder first, but the lower layers only where installed.
__path__ = pkgutil.extend_path(__path__, __name__)
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
