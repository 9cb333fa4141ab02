/** Whether a pool in `health()` is that of one child of the tree, which is named `child:PATH`. */
export function isChildPool(name: string): boolean {
  return name.startsWith('child:');
}
