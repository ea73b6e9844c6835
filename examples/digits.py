"""Train and evaluate a supervised RBM on scikit-learn's digits, with no preprocessing."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from fastrbm import SRBM

X_train, X_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
model = SRBM(random_state=0).fit(X_train, y_train)
print(f"test accuracy: {model.score(X_test, y_test):.1%}")

print("a 3, drawn by the model:")
for line in model.sample(1, y=3, random_state=0).reshape(8, 8):
    print("".join(" .:*#"[round(pixel / 4)] * 2 for pixel in line))
