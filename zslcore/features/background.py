"""Ordinary nouns. A name's score means something only beside the scores that the same picture gives to these."""

NOUNS = """
anchor ankle apron arch arrow ash attic avenue badge bakery balloon bandage barrel basket battery beard bell belt
berry blanket bone boot bracelet bread brick broom bubble bucket butter button cabbage cable camera candle canoe
canyon carpet carrot castle cave chain chalk cheese cherry chimney church cliff clock coat coin comb concert corn
costume crab crowd crown desert diamond doctor doll dress drum dust engine envelope factory farm feather festival
finger fire flag flute fog forest fork fountain frog garage garden gate glove goat grape guitar hammer hat helmet hill
honey hospital ice insect island jacket jar jewel kettle key kitchen kite knife ladder lake leaf leather lemon letter
library lizard lock machine map market mask meadow medal milk monkey moon museum mushroom nail necklace needle nest
newspaper office onion orchard paint paper parade pencil piano pipe pizza pocket pond puzzle rabbit radio rain ribbon
ring river rope rust sailor salad scarf school scissors shadow shell shirt shoe shop smoke snake soap sock soldier
soup spider spoon stadium stamp statue stone storm student suitcase sunset swamp sword teacher telephone temple tent
theatre ticket tomato tool tower toy tractor tunnel turtle umbrella valley village violin wallet wave wedding wheel
whistle wire wolf wood wool worker yard
""".split()  # noqa: SIM905
