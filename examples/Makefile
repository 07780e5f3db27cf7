# Prepare, train, evaluate and detect. Copy this file beside your pictures, and set the first four lines.
# Labelled pictures, in any format that vj reads. For crops, set PREP_FLAGS to --backgrounds FOLDER.
TRAIN ?= train
TEST ?= test
PHOTOS ?= photos
REQUIRE ?= ap=0.8

.PHONY: all always
.DELETE_ON_ERROR:

all: build/passed build/found.csv

build/dataset/dataset.json: build/prep.inputs
	vj-prep --positives "$(TRAIN)" --output $(@D) $(PREP_FLAGS)

build/model.json: build/dataset/dataset.json build/train.inputs
	vj-train $(<D) --output $@ $(TRAIN_FLAGS)

# The report is not the target, so that it stays when the requirement fails, which is when it is wanted most.
build/passed: build/model.json build/eval.inputs
	@rm -f $@
	vj-eval --truth "$(TEST)" --model $< --report build/report --require "$(REQUIRE)" $(EVAL_FLAGS)
	@touch $@

build/found.csv: build/model.json build/detect.inputs
	vj-detect "$(PHOTOS)" --model $< --output $@ $(DETECT_FLAGS)

# Each list holds a step's flags, and the checksums of its files. It is rewritten only when one of those changes.
# A label file stands for its folder too, or for the one above a folder of labels, where its pictures lie.
build/prep.inputs: export SOURCE = $(TRAIN)
build/prep.inputs: export FLAGS = $(PREP_FLAGS)
build/train.inputs: export FLAGS = $(TRAIN_FLAGS)
build/eval.inputs: export SOURCE = $(TEST)
build/eval.inputs: export FLAGS = $(EVAL_FLAGS) $(REQUIRE)
build/detect.inputs: export SOURCE = $(PHOTOS)
build/detect.inputs: export FLAGS = $(DETECT_FLAGS)
build/%.inputs: always
	@mkdir -p $(@D)
	@folder=$$SOURCE; [ ! -f "$$folder" ] || folder=$$(dirname "$$folder"); \
	case $$(basename "$$folder") in [Aa]nnotations | labels) folder=$$folder/..;; Main) folder=$$folder/../..;; esac; \
	{ printf '%s\n' "$$SOURCE" "$$FLAGS"; \
	  for path in "$$folder" $$(printf '%s' "$$FLAGS" | tr = ' '); do \
	    case $$path in -*) continue;; esac; \
	    [ ! -e "$$path" ] || find -L "$$path" \( -samefile build -o -name '.?*' ! -name .. \) -prune -o -type f -exec cksum {} +; \
	  done | sort; } > $@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@
