// Neither an enum nor an import without an extension gets past Node's own type stripping.
enum Rate {
  Usual = 2,
}

export const rate = (): number => Rate.Usual;
