# shellcheck shell=bash disable=SC2154
# Installs what the lab needs, and tells whether this machine can run it.

debian_packages=(
  chromium chromium-driver
  busybox-static containerd containernetworking-plugins curl docker-registry etcd-client etcd-server
  iproute2 iptables jq libprotobuf-dev openssl postgresql postgresql-client protobuf-compiler runc skopeo tini umoci wrk
)
conda_packages=(
  kubernetes-server=1.34 kubernetes-client=1.34 coredns kubernetes-helm openshift-cli python=3.12 pip traefik
)
conda_programs=(
  coredns helm kube-apiserver kube-controller-manager kube-proxy kube-scheduler kubectl kubelet oc traefik
)

missing_packages() {
  local package
  for package in "${debian_packages[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || echo "$package"
  done
}

missing_programs() {
  local program
  for program in "${conda_programs[@]}"; do
    [[ -x $home/tools/bin/$program ]] || echo "$program"
  done
}

install_tools() {
  local packages
  mapfile -t packages < <(missing_packages)
  if ((${#packages[@]})); then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
  fi
  if [[ -n $(missing_programs) ]]; then
    hash micromamba 2>/dev/null || fail "micromamba is needed to install Kubernetes"
    rm -rf "$home/tools"
    micromamba create -y -q -p "$home/tools" --override-channels -c conda-forge "${conda_packages[@]}"
  fi
  "$home/tools/bin/python3" -c 'import openbrokerapi' 2>/dev/null ||
    "$home/tools/bin/python3" -m pip install -q --root-user-action ignore openbrokerapi
}

check_machine() {
  [[ $(uname -s) == Linux ]] || fail "the lab needs Linux"
  ((EUID == 0)) || fail "the lab needs root"
  unshare --net --mount --pid --cgroup --uts --fork --mount-proc true 2>/dev/null ||
    fail "this machine does not allow new network, mount, PID, cgroup and UTS namespaces"
  local missing
  missing=$({ missing_packages; missing_programs; } | xargs)
  [[ -z $missing ]] || fail "run 'cluster install' first; missing: $missing"
  unshare --net ip link add cni0 type bridge 2>/dev/null || fail "this kernel cannot make a network bridge"
}
