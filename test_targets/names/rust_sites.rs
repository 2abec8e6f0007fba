// Allocates through the standard library in a method, a function, a generic function and a trait's method.
use std::collections::HashMap;

struct Cache(HashMap<u32, u64>);

impl Cache {
    #[inline(never)]
    fn fill(&mut self) {
        for key in 0..50_000 {
            self.0.insert(key, 1);
        }
    }
}

#[inline(never)]
fn names() -> Vec<String> {
    let mut names = Vec::new();
    for number in 0..10_000 {
        names.push(format!("name number {number}"));
    }
    names
}

#[inline(never)]
fn grow<T: Copy>(item: T) -> Vec<T> {
    let mut items = Vec::new();
    for _ in 0..100_000 {
        items.push(item);
    }
    items
}

trait Pad {
    fn pad(&self) -> String;
}

impl Pad for String {
    #[inline(never)]
    fn pad(&self) -> String {
        let mut padded = self.repeat(10_000);
        padded.make_ascii_uppercase();
        padded
    }
}

fn main() {
    let mut cache = Cache(HashMap::new());
    cache.fill();
    let names = names();
    let items = grow(names.len());
    let padded = names[0].pad();
    println!("{:p} {:p} {}", items.as_ptr(), padded.as_ptr(), cache.0.len());
    std::mem::forget((cache, names, items, padded));
}
