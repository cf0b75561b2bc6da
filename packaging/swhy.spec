# Slurm refuses a plugin that was built for another release, such as 24.11.
%{!?slurm_release: %global slurm_release %(rpm -q --qf '%%{VERSION}\n' slurm-devel 2>/dev/null | grep -oE '^[0-9]+[.][0-9]+' || echo 0)}

Name:           swhy
Version:        0.1.0
Release:        1.slurm%{slurm_release}%{?dist}
Summary:        Explains why a Slurm job failed
License:        MIT AND (MIT OR GPL-2.0-only)
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc-c++ >= 11, clang, make, pkgconf, check-devel, slurm-devel
BuildRequires:  systemd-devel, libbpf-devel, elfutils-devel, libarchive-devel
BuildRequires:  tomlplusplus-devel, json-devel, cli11-devel, libsmartcols-devel, fmt-devel
BuildRequires:  libstdc++-static
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}

%description
The swhy command names the first failure of a job, its evidence, and what to
try. It reads the records that swhy-plugin keeps. Without them it answers from
Slurm's accounting and the job's log.

%package plugin
Summary:        Slurm plugin that keeps the evidence of failed jobs
Requires:       %{name}%{?_isa} = %{version}-%{release}
Requires:       slurm >= %{slurm_release}, slurm < %{slurm_release}.999

%description plugin
This SPANK plugin records out-of-memory kills, cancellations and crashes,
compares runtimes between hosts, and adds the option --netif. Install it on
compute nodes and submit hosts, make plugstack.conf include
%{_sysconfdir}/slurm/plugstack.conf.d/*.conf, and restart slurmd.

%package libs
Summary:        Library that diagnoses failed Slurm jobs
# Loaded on demand, so rpm does not find them.
Requires:       libarchive%{?_isa}, systemd-libs%{?_isa}

%description libs
libswhy gives each job's cause of failure through a small C API.

%package devel
Summary:        Development files for libswhy
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}

%description devel
The header and the pkg-config file of libswhy.

%prep
%setup -q

%build
%configure
%make_build

%check
%make_build check

%install
%make_install
rm -f %{buildroot}%{_libdir}/*.la
mkdir -p %{buildroot}%{_sysconfdir}/slurm/plugstack.conf.d
echo 'optional %{_libdir}/slurm/spank_swhy.so' >%{buildroot}%{_sysconfdir}/slurm/plugstack.conf.d/swhy.conf

%preun plugin
# The tracer would stay in the kernel until the next boot, with nothing left to unload it.
if [ "$1" = 0 ]; then %{_libexecdir}/swhy/swhy-tracer unload >/dev/null || :; fi

%files
%{_bindir}/swhy
%{_libexecdir}/swhy
%exclude %{_libexecdir}/swhy/swhy-step
%exclude %{_libexecdir}/swhy/swhy-inspect
%exclude %{_libexecdir}/swhy/swhy-tracer
%{_datadir}/swhy
%{_datadir}/bash-completion/completions/swhy
%{_datadir}/zsh/site-functions/_swhy
%{_prefix}/lib/systemd/catalog/swhy.catalog
%{_prefix}/lib/systemd/system/swhy-prune.*
%{_mandir}/man1/swhy.1*
%{_mandir}/man5/swhy.toml.5*

%files plugin
%{_libdir}/slurm/spank_swhy.so
%{_libexecdir}/swhy/swhy-step
%{_libexecdir}/swhy/swhy-inspect
%{_libexecdir}/swhy/swhy-tracer
%config(noreplace) %{_sysconfdir}/slurm/plugstack.conf.d/swhy.conf
%{_mandir}/man8/spank_swhy.8*

%files libs
%license LICENSE
%{_libdir}/libswhy.so.*

%files devel
%{_includedir}/swhy
%{_libdir}/libswhy.so
%{_libdir}/pkgconfig/swhy.pc
%{_mandir}/man3/libswhy.3*
