PYTHON ?= python3
# The public data sets, laid out as docs/data.md says. Only the models, `papers` and `benchmark` need them.
DATA ?= ../shared/data

BELT_MODELS := $(foreach name,blood-cells chess dice game-rocks microcontrollers,build/objects/$(name)-all-0.json)

BIN := .venv/bin
INSTALLED := .venv/installed
ORACLE := .oracle/installed

.PHONY: test lint check-lowest check-windows check-arm reference demo models face face-multiview points papers fuzz benchmark clean
.DELETE_ON_ERROR:

test: $(INSTALLED) $(ORACLE)
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-lowest:
	PYTHON=$(PYTHON) scripts/check_lowest.sh

check-arm:
	scripts/check_arm.sh

check-windows:
	scripts/check_windows.sh

reference: $(INSTALLED)
	$(BIN)/python scripts/library_reference.py

demo: $(INSTALLED)
	$(BIN)/python scripts/scenes.py build/demo
	$(BIN)/vj-train --positives build/demo/streets/labels.csv --output build/demo/signs.json
	$(BIN)/vj-eval --truth build/demo/new-streets/labels.csv --model build/demo/signs.json --report build/demo/report
	$(BIN)/vj-detect build/demo/new-streets --model build/demo/signs.json --output build/demo/signs.csv \
		--counts build/demo/counts.csv --draw build/demo/found
	$(BIN)/vj convert build/demo/signs.json build/demo/signs.c
	$(BIN)/python -c "from skimage import data, io; io.imsave('build/demo/astronaut.png', data.astronaut())"
	$(BIN)/vj-detect build/demo/astronaut.png --draw build/demo/faces
	@echo "Look at the pictures in build/demo/found, build/demo/faces and build/demo/report."

models: face face-multiview points

face face-multiview: %: build/%.json
	cp $< vj/models/

build/fairface-only.csv: POINT_FLAGS = --only-fairface
build/%.csv: scripts/face_points.py | $(INSTALLED)
	mkdir -p build
	$(BIN)/python $< $(DATA)/faces $@ $(POINT_FLAGS)

build/face.json: configs/face.yaml build/face.csv
	$(BIN)/vj-train --config $< --positives $(DATA)/faces/viola-jones-24x24.vec build/face.csv \
		--backgrounds $(DATA)/backgrounds --output $@

build/fairface/labels.csv: scripts/fairface_scenes.py | $(INSTALLED)
	$(BIN)/python $< $(DATA)/faces/fairface $(@D)

build/face-multiview.json: configs/face-multiview.yaml build/fairface/labels.csv
	$(BIN)/vj-train --config $< --positives $(DATA)/faces/wider/labels.csv build/fairface/labels.csv \
		--backgrounds $(DATA)/backgrounds --skip-bad --output $@

build/fairface-only.json: configs/face.yaml build/fairface-only.csv
	$(BIN)/vj-train --config $< --positives build/fairface-only.csv --backgrounds $(DATA)/backgrounds --output $@

# The studio sets count twice, since their points are placed more exactly.
STUDIO := $(DATA)/points/london/points16.csv $(DATA)/points/canada/points16.csv
points: $(INSTALLED)
	$(BIN)/python scripts/lfpw_points.py $(DATA)/points build/lfpw
	$(BIN)/vj express train-points $(foreach table,$(STUDIO),$(table) $(table)) build/lfpw/train.csv --views 4000 \
		--output vj/expression/points.json
	$(BIN)/python scripts/generated_units.py $(DATA)/expressions/facekit/landmarks.npz build/lfpw/held-out.csv \
		vj/expression/units.json
	$(BIN)/python scripts/learned_names.py $(DATA)/expressions build/lfpw/held-out.csv vj/expression/naming.json

papers: $(INSTALLED)
	$(BIN)/python scripts/papers.py --data $(DATA)

fuzz: $(INSTALLED)
	$(BIN)/pip install --quiet atheris
	$(BIN)/python scripts/fuzz.py 600
	! ls build/fuzz | grep fault

benchmark: $(INSTALLED) $(ORACLE)
	$(BIN)/python scripts/benchmark_faces.py --data $(DATA) $(if $(YUNET),--yunet $(YUNET))
	$(BIN)/python scripts/benchmark_objects.py --data $(DATA) --curves docs/learning.png $(if $(YUNET),--yunet $(YUNET))
	for flags in --no-pretrained '--first 20'; do $(BIN)/python scripts/benchmark_objects.py --data $(DATA) $$flags $(if $(YUNET),--yunet $(YUNET)) || exit; done
	$(BIN)/python scripts/benchmark_mosaic.py face-multiview $(DATA)/test/fddb-dev
	for name in running breakdown opencv groups expression blur exports audit; do $(BIN)/python scripts/benchmark_$$name.py --data $(DATA) || exit; done
	$(BIN)/python scripts/benchmark_traincascade.py --data $(DATA) $(if $(TRAINCASCADE),--peer $(TRAINCASCADE))
	$(BIN)/python scripts/benchmark_scale.py
	$(BIN)/pip install --quiet --no-deps trackers supervision
	$(BIN)/pip install --quiet motmetrics defusedxml pydeprecate requests rich
	$(BIN)/python scripts/benchmark_tracking.py --data $(DATA) --models $(BELT_MODELS)

clean:
	rm -rf build

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[test,lint]"
	touch $@

# OpenCV 4 has the cascade detector that vj is compared with, and cannot share an environment with OpenCV 5.
$(ORACLE):
	$(PYTHON) -m venv .oracle
	.oracle/bin/pip install --quiet opencv-python-headless==4.14.0.94
	touch $@
