# The page's template: its styles, its scripts and the chart library, in one text.
DYGRAPHS ?= /usr/share/javascript/dygraphs
DYGRAPHS_LICENCE ?= /usr/share/doc/libjs-dygraphs/copyright
PAGE := user/report/formats/html/page
PAGE_SCRIPTS := $(addprefix $(PAGE)/,text.js address.js series.js gestures.js picture.js print.js \
	panels.js charts.js jobs.js heat.js findings.js summary.js tables.js explain.js page.js)
CHART_LIBRARY := $(DYGRAPHS)/dygraph.min.js $(DYGRAPHS)/dygraph.min.css $(DYGRAPHS_LICENCE)

$(filter-out $(wildcard $(CHART_LIBRARY)),$(CHART_LIBRARY)):
	@echo "$@ is missing: install the package libjs-dygraphs," \
		"or set DYGRAPHS and DYGRAPHS_LICENCE" >&2; exit 1

$(BUILD)/page.js: $(DYGRAPHS)/dygraph.min.js $(PAGE_SCRIPTS)
	@mkdir -p $(@D)
	sed '/^\/\/# sourceMappingURL/d' $^ >$@

$(BUILD)/page.css: $(DYGRAPHS)/dygraph.min.css $(PAGE)/page.css
	@mkdir -p $(@D)
	sed '/^\/\*# sourceMappingURL/d' $^ >$@

$(BUILD)/page-licence.html: $(DYGRAPHS_LICENCE)
	@mkdir -p $(@D)
	sed 's/&/\&amp;/g; s/</\&lt;/g' $< >$@

$(BUILD)/page.html: $(PAGE)/page.html $(addprefix $(BUILD)/,page.js page.css page-licence.html)
	sed -e '/^@SCRIPTS@$$/r $(BUILD)/page.js' -e '/^@STYLES@$$/r $(BUILD)/page.css' \
		-e '/^@LICENCE@$$/r $(BUILD)/page-licence.html' -e '/^@[A-Z]*@$$/d' $< >$@

$(BUILD)/obj/user/report/formats/html/html.o: $(BUILD)/page.html

.PHONY: lint-page
lint: lint-page
# A Node.js that is not Debian's does not look among Debian's modules.
ESLINT := NODE_PATH=/usr/share/nodejs eslint --format unix
# The page's scripts share one scope, where a second function of a name silently replaces the first.
ESLINT_JOINED := $(ESLINT) --stdin --no-eslintrc --no-inline-config \
	--parser-options ecmaVersion:2019 --rule no-redeclare:error
lint-page:
	$(ESLINT) $(PAGE)/*.js
	sed '/^\/\* global/d' $(PAGE_SCRIPTS) | $(ESLINT_JOINED)
