Name:           bpfsample
Version:        0.3.0
Release:        1%{?dist}
Summary:        Always-on node sampler for HPC and storage clusters
License:        BSD-2-Clause OR GPL-2.0-only
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  gcc make clang bpftool
BuildRequires:  libbpf-devel >= 0.8
BuildRequires:  elfutils-libelf-devel zlib-devel libdeflate-devel rdma-core-devel libpfm-devel
BuildRequires:  binutils-devel ncurses-devel
BuildRequires:  zydis-devel >= 4
# The build also needs dygraphs: set DYGRAPHS and DYGRAPHS_LICENCE in the environment.
BuildRequires:  systemd-rpm-macros
# Opened with dlopen, and only for event names that are not built in.
Recommends:     libpfm

# The rpm of Debian and Ubuntu has no systemd macros.
%{!?_unitdir:%global _unitdir /usr/lib/systemd/system}

%description
bpfsample logs each CPU's perf counters and IP traffic, read by BPF programs,
together with InfiniBand port counters, memory and disks. Its reports turn the
logs into tables and rows. The service is installed but not started.

%prep
%setup -q

%build
%{?set_build_flags}
%make_build all man

%install
%make_install PREFIX=%{_prefix} SYSCONFDIR=%{_sysconfdir} UNITDIR=%{_unitdir} \
    DOCDIR=%{_docdir}/%{name}
rm %{buildroot}%{_docdir}/%{name}/LICENSE*
# These distributions' kernels are content with CAP_PERFMON.
rm -r %{buildroot}%{_unitdir}/%{name}.service.d

%post
%{?systemd_post:%systemd_post %{name}.service}

%preun
%{?systemd_preun:%systemd_preun %{name}.service}

%postun
%{?systemd_postun_with_restart:%systemd_postun_with_restart %{name}.service}

%files
%license LICENSE*
%doc %{_docdir}/%{name}
%{_bindir}/%{name}*
%{_mandir}/man1/%{name}*
%{_datadir}/%{name}
%{_datadir}/bash-completion
%{_unitdir}/%{name}.service
%config(noreplace) %{_sysconfdir}/default/%{name}

%changelog
* Mon Jan 04 2027 The bpfsample authors - 0.3.0-1
- See CHANGELOG.md.

* Sat Jan 02 2027 The bpfsample authors - 0.2.0-1
- See CHANGELOG.md.

* Sat Jan 02 2027 The bpfsample authors - 0.1.0-1
- First package.
