FITTED_STATE = ()
class ModelFileError(ValueError): pass
def load(p): pass
def write(*a): pass
def read_checkpoint(p): pass
