# Installing, and the Debian and RPM packages. Included by the Makefile.

BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
DOCDIR ?= $(DATADIR)/doc/bpfsample
UNITDIR ?= $(PREFIX)/lib/systemd/system
# A private prefix keeps everything to itself.
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX:/=)),,$(PREFIX))/etc
# The man page is made from this program's --help. When cross-compiling, name a native build.
HELP_PROGRAM ?= $(BUILD)/bpfsample

RELEASE := bpfsample-$(VERSION)
PACKAGES := $(abspath $(BUILD))/packages
# A package's build has its own settings, whatever this make was given.
FRESH_MAKE := env -u MAKEFLAGS -u MAKELEVEL -u BUILD -u PREFIX -u DESTDIR -u CFLAGS

# $(call install_filled,MODE,TEMPLATE,PATH) installs a file with its @NAME@s filled in.
install_filled = install -D -m $(1) $(2) "$(DESTDIR)$(3)" && sed -i \
	$(foreach name,VERSION BINDIR DATADIR DOCDIR SYSCONFDIR,-e 's|@$(name)@|$($(name))|g') \
	"$(DESTDIR)$(3)"

.PHONY: install uninstall man dist deb rpm portable

man: $(BUILD)/man/bpfsample.1

$(BUILD)/man/bpfsample.1: $(wildcard packaging/man/*) $(PROGRAMS)
	@mkdir -p $(@D)
	packaging/man/generate $(HELP_PROGRAM) packaging/man/bpfsample.1.in >$@

install: all man
	@$(HAND_BACK)
	install -D -t "$(DESTDIR)$(BINDIR)" $(PROGRAMS)
	@$(call install_filled,644,$(BUILD)/man/bpfsample.1,$(DATADIR)/man/man1/bpfsample.1)
	for program in $(filter-out bpfsample,$(notdir $(PROGRAMS))); do \
		ln -sf bpfsample.1 "$(DESTDIR)$(DATADIR)/man/man1/$$program.1" || exit; done
	install -D -m 644 packaging/completion.bash \
		"$(DESTDIR)$(DATADIR)/bash-completion/completions/bpfsample"
	@$(call install_filled,644,packaging/systemd/bpfsample.service,$(UNITDIR)/bpfsample.service)
	install -D -m 644 -t "$(DESTDIR)$(UNITDIR)/bpfsample.service.d" \
		packaging/systemd/perf-paranoid.conf
	test -e "$(DESTDIR)$(SYSCONFDIR)/default/bpfsample" || \
		install -D -m 644 packaging/systemd/default "$(DESTDIR)$(SYSCONFDIR)/default/bpfsample"
	install -D -m 644 -t "$(DESTDIR)$(DATADIR)/bpfsample" packaging/systemd/retention.conf \
		contrib/grafana/bpfsample-nodes.json $(wildcard contrib/simgrid/*)
	@$(call install_filled,755,packaging/slurm/prolog,$(DATADIR)/bpfsample/slurm/prolog)
	@$(call install_filled,755,packaging/slurm/epilog,$(DATADIR)/bpfsample/slurm/epilog)
	install -D -m 644 -t "$(DESTDIR)$(DOCDIR)" $(wildcard README.md CHANGELOG.md LICENSE*)
	install -D -m 644 -t "$(DESTDIR)$(DOCDIR)/docs" $(wildcard docs/*.*)

# The admin's options and the logs stay.
uninstall:
	for program in $(notdir $(PROGRAMS)); do rm -f "$(DESTDIR)$(BINDIR)/$$program" \
		"$(DESTDIR)$(DATADIR)/man/man1/$$program.1" || exit; done
	rm -f "$(DESTDIR)$(DATADIR)/bash-completion/completions/bpfsample" \
		"$(DESTDIR)$(UNITDIR)/bpfsample.service" \
		"$(DESTDIR)$(UNITDIR)/bpfsample.service.d/perf-paranoid.conf"
	rm -rf "$(DESTDIR)$(DATADIR)/bpfsample" "$(DESTDIR)$(DATADIR)/doc/bpfsample"

dist:
	@mkdir -p $(PACKAGES)
	tar -czf $(PACKAGES)/$(RELEASE).tar.gz --owner=0 --group=0 --transform 's|^|$(RELEASE)/|S' \
		$(wildcard Makefile README.md CHANGELOG.md LICENSE* bpf contrib docs include packaging user)

deb: dist
	rm -rf $(PACKAGES)/$(RELEASE)
	tar -xzf $(PACKAGES)/$(RELEASE).tar.gz -C $(PACKAGES)
	cp -R packaging/debian $(PACKAGES)/$(RELEASE)
	cd $(PACKAGES)/$(RELEASE) && $(FRESH_MAKE) dpkg-buildpackage --build=binary --no-sign

# RPMFLAGS=--nodeps builds on a machine whose libraries did not come from RPMs.
rpm: dist
	$(FRESH_MAKE) rpmbuild -bb $(RPMFLAGS) --define '_topdir $(PACKAGES)/rpmbuild' \
		--define '_sourcedir $(PACKAGES)' --define '_rpmdir $(PACKAGES)' \
		--define '_rpmfilename %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm' \
		packaging/bpfsample.spec

portable:
	@$(HAND_BACK) $(FRESH_MAKE) tools/portable $(BUILD)/portable \
		$(PACKAGES)/$(RELEASE)-portable-$(shell uname -m).tar.gz
