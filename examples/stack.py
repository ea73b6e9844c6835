"""Two RBM layers under a supervised RBM, trained one layer at a time."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from fastrbm import RBM, SRBMClassifier

X_train, X_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
stack = make_pipeline(
    RBM(256, visible="gaussian", random_state=0),  # these digits have many mid-grey pixels
    RBM(128, random_state=0),
    SRBMClassifier(n_iter=50, random_state=0),
)
print(f"test accuracy: {stack.fit(X_train, y_train).score(X_test, y_test):.1%}")
