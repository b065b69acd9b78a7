/// Splits `items` into batches that fit in memory. A batch ends at `max_items`, or with the item
/// that takes it to `max_bytes`.
pub fn batches<T>(
    mut items: &[T],
    max_items: usize,
    max_bytes: u64,
    size: impl Fn(&T) -> u64,
) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let has_room = |item: &&T| {
            let had_room = bytes < max_bytes;
            bytes += size(item);
            had_room
        };
        let count = items.iter().take(max_items).take_while(has_room).count();
        items.split_off(..count).filter(|batch| !batch.is_empty())
    })
}
