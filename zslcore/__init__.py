"""Zero-shot image recognition: COSTA, SP-ZSR and two methods that go past them.

The public names are listed in `__init__.pyi`. Each loads on first use, so that importing the package costs nothing.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
