# shellcheck shell=bash
# Three StorageClasses. Each makes a volume only when its first pod has a node, and deletes it with its claim.
#
#   standard     like NFS: a folder that every node can mount, in any mode, open to all
#   cloud        like EBS: a file system of the requested size, which belongs to root. It stays in its zone,
#                is attached to one node at a time, and grows while mounted.
#   node-local   like the default of k3s and kind: a folder on that node, open to all, with no limit

start_storage() {
  mkdir "$STATE/volumes"
  printf '%s\n' none '0 0' 'd--755 0 0' 'lost+found d--700 0 0' '$' '$' >"$STATE/new-disk" # as on ext4
  start provisioner "$SELF" _provision
  start reclaimer "$SELF" _reclaim
}

create_classes() {
  local class
  for class in standard cloud node-local; do
    cat <<END
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $class}, provisioner: test-cluster/$class,
 volumeBindingMode: WaitForFirstConsumer, allowVolumeExpansion: $([[ $class == cloud ]] && echo true || echo false)}
END
  done | kubectl create -f - >/dev/null
  kubectl annotate storageclass standard storageclass.kubernetes.io/is-default-class=true >/dev/null
}

# disk_bytes QUANTITY: XFS needs 300 MB.
disk_bytes() { numfmt --from=auto "${1/k/K}" | awk '{ printf "%.0f\n", $1 < 320 * 2^20 ? 320 * 2^20 : $1 }'; }

provision() {
  local namespace name uid size modes class node capacity
  while sleep 0.2; do # the API server ends a watch from time to time
    kubectl get pvc --all-namespaces --watch -o jsonpath='{.metadata.namespace} {.metadata.name} {.metadata.uid} {.spec.resources.requests.storage} {.spec.accessModes} {.spec.storageClassName} {.metadata.annotations.volume\.kubernetes\.io/selected-node} {.status.capacity.storage}{"\n"}' |
      while read -r namespace name uid size modes class node capacity; do
        if [[ $capacity ]]; then
          [[ $class != cloud || $capacity == "$size" ]] || grow_disk "$STATE/volumes/$uid" "$size" "$namespace" "$name" || true
        elif [[ $node && ! -e $STATE/volumes/$uid && ($modes != *Many* || $class == standard) ]]; then
          create_volume || rm -rf "${STATE:?}/volumes/$uid"
        fi
      done || true
  done
}

# For the claim that `provision` has just read.
create_volume() {
  local path=$STATE/volumes/$uid number=${node#node} place="key: kubernetes.io/hostname, values: [$node]"
  local source="hostPath: {path: '$path'}"
  case $class in
    standard) place="key: kubernetes.io/os, values: [linux]" ;&
    node-local) install -d -m 777 "$path" ;;
    cloud)
      truncate -s "$(disk_bytes "$size")" "$path"
      mkfs.xfs -q -p "$STATE/new-disk" "$path"
      source="flexVolume: {driver: test-cluster/disk, fsType: xfs, options: {image: '$path'}}"
      place="key: topology.kubernetes.io/zone, values: [${ZONES[${number:-0}]}]"
      ;;
    *) return ;;
  esac
  kubectl create -f - <<END
{apiVersion: v1, kind: PersistentVolume, metadata: {name: pvc-$uid, annotations: {pv.kubernetes.io/provisioned-by: test-cluster/$class}},
 spec: {storageClassName: $class, capacity: {storage: "$size"}, accessModes: $modes, persistentVolumeReclaimPolicy: Delete, $source,
  claimRef: {namespace: "$namespace", name: "$name", uid: "$uid"},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{operator: In, $place}]}]}}}}
END
}

# grow_disk PATH SIZE NAMESPACE CLAIM. Mounting an image that is in use gives the same file system.
grow_disk() {
  truncate -s ">$(disk_bytes "$2")" "$1"
  # shellcheck disable=SC2016
  unshare --mount sh -ec 'mount -o loop "$0" /mnt; losetup -c "$(findmnt -no SOURCE /mnt)"; xfs_growfs /mnt' "$1" >/dev/null &&
    kubectl patch pv "pvc-${1##*/}" -p "{\"spec\": {\"capacity\": {\"storage\": \"$2\"}}}" &&
    kubectl -n "$3" patch pvc "$4" --subresource status -p "{\"status\": {\"capacity\": {\"storage\": \"$2\"}}}"
}

reclaim() {
  local name phase policy
  while sleep 0.2; do
    kubectl get pv --watch -o jsonpath='{.metadata.name} {.status.phase} {.spec.persistentVolumeReclaimPolicy}{"\n"}' |
      while read -r name phase policy; do
        [[ $phase == Released && $policy == Delete ]] || continue
        rm -rf "${STATE:?}/volumes/${name#pvc-}"
        kubectl delete pv "$name" --wait=false --ignore-not-found
      done || true
  done
}
