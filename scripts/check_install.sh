#!/usr/bin/env bash
# Install the committed project from a wheel and from a git URL, away from the checkout, and use each as a user would.
set -euo pipefail
checkout="$(cd "$(dirname "$0")/.." && pwd)"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$checkout/.venv/bin/python" "$checkout/scripts/scenes.py" problem
"$checkout/.venv/bin/python" -c "from skimage import data, io; io.imsave('photo.jpg', data.astronaut())"
echo "cascade: {max_learners: 12}" > short.yaml
python3 -m venv user
user/bin/pip wheel --quiet --no-deps --wheel-dir wheels "$checkout"

for source in wheels/vj-*.whl "git+file://$checkout"; do
    user/bin/pip install --quiet "$source"
    user/bin/vj-detect photo.jpg --output found.csv
    grep -q "^photo.jpg," found.csv
    user/bin/vj-train --quiet --config short.yaml --positives problem/signs --backgrounds problem/backgrounds --output m.json
    user/bin/vj-eval --truth problem/test/truth.csv --model m.json --report report > /dev/null
    user/bin/vj convert m.json m.c
    user/bin/vj explain photo.jpg --output why
    user/bin/pip uninstall --quiet --yes vj
    echo "Installed and ran: $source"
done

# The README's way to install beside another build of OpenCV, which must stay the only one.
user/bin/pip uninstall --quiet --yes opencv-python-headless
user/bin/pip install --quiet opencv-contrib-python-headless
(cd "$checkout" && PATH="$scratch/user/bin:$PATH" bash -ec "$(grep -A1 '^pip install --no-deps' README.md)") > /dev/null
user/bin/vj-detect photo.jpg --output found.csv
test "$(user/bin/pip list 2> /dev/null | grep -c '^opencv')" = 1
echo "Installed and ran beside another OpenCV"
